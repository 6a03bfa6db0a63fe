from datetime import datetime
from typing import ClassVar

from tests.tickets.servers.base import SECRET, Filed, Reply, TicketServer, require


class GitHubServer(TicketServer):
    """The token has no push access, so labels vanish."""

    settings: ClassVar = {"system": "github", "project": "example/support"}
    create_path = "/issues"
    private = True

    def route(self, call):
        require(call.headers["User-Agent"], 403, "a User-Agent is required")
        require(call.headers["Authorization"] == f"Bearer {SECRET}", 401, "Bad credentials")
        match call.method, call.path.removeprefix("/repos/example/support"):
            case "GET", "":
                return Reply(200, {"has_issues": True, "private": self.private})
            case "POST", "/issues":
                issue = call.json
                require(0 < len(issue["title"]) <= 256, 422, "title is too long")
                require(len(issue["body"]) <= 65_536, 422, "body is too long")
                self.tickets.append(Filed(issue["title"], issue["body"], issue | {"labels": []}))
                return Reply(201, self._shown(len(self.tickets), self.tickets[-1]))
            case "GET", "/issues":
                datetime.fromisoformat(call.query["since"])
                size = min(int(call.query.get("per_page", 30)), 100)
                start = (int(call.query.get("page", 1)) - 1) * size
                newest_first = self.searchable()[::-1]
                return Reply(200, [self._shown(*i) for i in newest_first[start : start + size]])

    def _shown(self, number, issue):
        url = f"{self.url}/example/support/issues/{number}"
        return {"number": number, "html_url": url, "body": issue.body}
