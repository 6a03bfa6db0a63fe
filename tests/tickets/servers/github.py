import re
from datetime import datetime
from typing import ClassVar

from tests.tickets.servers.base import SECRET, Filed, Reply, TicketServer, require


class GitHubServer(TicketServer):
    """The token has no push access, so labels vanish."""

    settings: ClassVar = {"system": "github", "project": "example/support"}
    create_path = "/issues"
    comment_path = "/issues/1/comments"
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
                return _page([self._shown(*each) for each in self.searchable()[::-1]], call.query)
            case method, path if found := re.fullmatch(r"/issues/(\d+)/comments", path):
                issue = self.tickets[int(found[1]) - 1]
                if method == "GET":
                    return _page(
                        [{"body": each} for each in self.comments_shown(issue)], call.query
                    )
                require(not issue.closed, 403, "Unable to create comment because issue is locked.")
                require(len(call.json["body"]) <= 65_536, 422, "body is too long")
                issue.comments.append(call.json["body"])
                return Reply(201, {"id": len(issue.comments), "body": call.json["body"]})

    def _shown(self, number, issue):
        url = f"{self.url}/example/support/issues/{number}"
        return {"number": number, "html_url": url, "body": issue.body}


def _page(items, query):
    datetime.fromisoformat(query["since"])
    size = min(int(query.get("per_page", 30)), 100)
    start = (int(query.get("page", 1)) - 1) * size
    return Reply(200, items[start : start + size])
