import re
import secrets
from typing import ClassVar

from tests.tickets.servers.base import SECRET, Filed, Reply, TicketServer, require


class ZendeskServer(TicketServer):
    settings: ClassVar = {"system": "zendesk", "account": "client-a"}
    create_path = "/tickets"
    comment_path = "/tickets/1"
    upload_limit = 50_000_000

    def __init__(self):
        super().__init__()
        self.tokens = set()
        self.uploads = {}
        self.replays = {}

    def route(self, call):
        if (call.method, call.path) == ("POST", "/oauth/tokens"):
            return self._grant(call.json)
        require(call.headers["Authorization"] in self.tokens, 401, "invalid_token")
        match call.method, call.path:
            case "POST", "/api/v2/uploads":
                require(call.headers["Content-Type"] == "application/zip", 422, "wrong type")
                require(len(call.body) <= self.upload_limit, 422, "AttachmentTooLarge")
                token = secrets.token_hex(8)
                self.uploads[token] = (call.query["filename"], call.body)
                return Reply(201, {"upload": {"token": token}})
            case "POST", "/api/v2/tickets":
                return self._create_once(call)
            case "GET", "/api/v2/tickets":
                wanted = call.query["external_id"]
                found = [n for n, t in self.searchable() if t.sent["external_id"] == wanted]
                return Reply(200, {"tickets": [{"id": number} for number in found]})
            case "PUT", path if found := re.fullmatch(r"/api/v2/tickets/(\d+)", path):
                ticket = self.tickets[int(found[1]) - 1]
                require(not ticket.closed, 422, "Status: closed prevents ticket update")
                # The sanitiser drops HTML comments.
                text = call.json["ticket"]["comment"]["html_body"]
                ticket.comments.append(re.sub("<!--.*?-->", "", text))
                return Reply(200, {"ticket": {"id": int(found[1])}, "audit": {}})
            case "GET", path if found := re.fullmatch(r"/api/v2/tickets/(\d+)/comments", path):
                shown = self.comments_shown(self.tickets[int(found[1]) - 1])
                shown = shown[::-1] if call.query.get("sort") == "-created_at" else shown
                return Reply(200, {"comments": [{"html_body": each} for each in shown[:100]]})

    def _grant(self, grant):
        require(grant["grant_type"] == "client_credentials" and grant["scope"], 400, "bad grant")
        client = grant["client_id"], grant["client_secret"]
        require(client == ("client-a", SECRET), 401, "invalid_client")
        token = secrets.token_hex(8)
        self.tokens.add(f"Bearer {token}")
        return Reply(200, {"access_token": token, "expires_in": 300})

    def _create_once(self, call):
        key = call.headers["Idempotency-Key"]
        if key and key in self.replays:
            body, created = self.replays[key]
            require(body == call.body, 400, "IdempotentRequestError")
            return Reply(201, created, {"x-idempotency-lookup": "hit"})
        ticket = call.json["ticket"]
        comment = ticket["comment"]
        require(len(ticket["subject"]) <= 255, 422, "subject is too long")
        require(len(comment["html_body"].encode()) <= 65_536, 422, "comment is too long")
        require(set(comment["uploads"]) <= set(self.uploads), 422, "upload token expired")
        files = [self.uploads.pop(token) for token in comment["uploads"]]
        self.tickets.append(Filed(ticket["subject"], comment["html_body"], ticket, files))
        created = {"ticket": {"id": len(self.tickets)}}
        self.replays[key] = call.body, created
        return Reply(201, created, {"x-idempotency-lookup": "miss"})
