import base64
from typing import ClassVar

from standardwebhooks import Webhook, WebhookVerificationError

from tests.tickets.servers.base import SECRET, Filed, Reply, TicketServer, require


class WebhookServer(TicketServer):
    """Signatures are checked by the specification's own library."""

    settings: ClassVar = {"system": "webhook"}
    create_path = "/"
    comment_path = "/comments"
    key = SECRET.encode()

    def section(self):
        return super().section() | {"comments_url": self.url + self.comment_path}

    def route(self, call):
        try:
            sent = Webhook(self.key).verify(call.body, dict(call.headers))
        except WebhookVerificationError:
            return Reply(401, {"error": "bad signature"})
        if call.path == self.comment_path:
            ticket = next(t for t in self.tickets if t.sent["key"] == sent["ticket"]["key"])
            require(not ticket.closed, 410, "closed")
            if not any(each["key"] == call.headers["webhook-id"] for each in ticket.comments):
                ticket.comments.append(sent)
            return Reply(204, "")
        seen = [ticket.sent["key"] for ticket in self.tickets]
        if call.headers["webhook-id"] not in seen:
            files = [(sent["filename"], base64.b64decode(sent["bundle"]))]
            self.tickets.append(Filed(sent["title"], sent["body"], sent, files))
            seen.append(sent["key"])
        number = seen.index(call.headers["webhook-id"]) + 1
        return Reply(200, {"id": number, "url": f"{self.url}/cases/{number}"})
