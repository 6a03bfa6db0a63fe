import base64
import email
import json
import re
from typing import ClassVar

from tests.tickets.servers.base import SECRET, Filed, Reply, TicketServer, require

_INLINE = {"text", "hardBreak"}
_CHILDREN = {
    "doc": {"heading", "paragraph", "bulletList", "codeBlock"},
    "heading": _INLINE,
    "paragraph": _INLINE,
    "bulletList": {"listItem"},
    "listItem": {"paragraph"},
    "codeBlock": {"text"},
}


def adf_nodes(node):
    yield node
    for child in node.get("content", ()):
        yield from adf_nodes(child)


def check_adf(document):
    require(isinstance(document, dict) and document.get("version") == 1, 400, "not ADF")
    for node in adf_nodes(document):
        if node["type"] == "text":
            marks = {mark["type"] for mark in node.get("marks", ())}
            require(node["text"] and not {"code", "strong"} <= marks, 400, "INVALID_INPUT")
        elif node["type"] != "hardBreak":
            kinds = {child["type"] for child in node["content"]}
            require(kinds and kinds <= _CHILDREN[node["type"]], 400, "INVALID_INPUT")


class _Jira(TicketServer):
    create_path = "/issue"
    comment_path = "/issue/GPU-1/comment"
    gateway = ""
    """With a scoped token, the only path under which it is known."""
    scopes_lack_myself = False
    reports_login = True
    """A proxy in between may drop the header that tells of a failed login."""
    upload_limit = 10_000_000
    required_field = None

    def route(self, call):
        through, known, path = call.path.partition(self.root)
        require(known, 404, "no such API")
        if call.headers["Authorization"] != self.authorization or through != self.gateway:
            return self._to_a_visitor(call.method, path)
        match call.method, path.split("/"):
            case "GET", ["myself"]:
                require(not self.scopes_lack_myself, 401, "Unauthorized; scope does not match")
                return Reply(200, {"active": True})
            case _, ["issue", key, "comment"]:
                return self._comments(self._issue(key), call)
            case "POST", ["issue"]:
                return self._create(call.json["fields"])
            case "POST", ["issue", key, "attachments"]:
                return self._attach(self._issue(key), call)
            case "GET", ["issue", "createmeta", "GPU", "issuetypes"]:
                return Reply(200, {self.types_key: [{"id": "7", "name": "Task"}]})
            case "GET", ["issue", "createmeta", "GPU", "issuetypes", "7"]:
                return Reply(200, {self.fields_key: self._fields()})
            case "GET", ["issue", key]:
                files = [{"filename": name} for name, _ in self._issue(key).files]
                return Reply(200, {"key": key, "fields": {"attachment": files}})
            case "GET", ["attachment", "meta"]:
                return Reply(200, {"enabled": True, "uploadLimit": self.upload_limit})
            case "GET", ["search", *rest]:
                return self.search(rest, call.query)

    def _to_a_visitor(self, method, path):
        """A token that has expired is not refused: the request is served as if it had none."""
        told = {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"} if self.reports_login else {}
        if path == "myself":
            return Reply(401, "Client must be authenticated to access this resource.", told)
        if path.startswith("search"):
            return Reply(200, {"issues": []}, told)
        if (method, path) == ("POST", "issue"):
            return Reply(400, {"errors": {"project": "valid project is required"}}, told)
        return Reply(404, {"errorMessages": ["It does not exist, or you may not see it."]}, told)

    def _comments(self, issue, call):
        require(not issue.closed, 404, "Issue does not exist or you do not have permission")
        if call.method == "POST":
            require(len(self.stored(call.json["body"])) <= 32_767, 400, "CONTENT_LIMIT_EXCEEDED")
            issue.comments.append(call.json["body"])
            return Reply(201, {"id": str(len(issue.comments))})
        shown = self.comments_shown(issue)
        shown = shown[::-1] if call.query.get("orderBy") == "-created" else shown
        size = min(int(call.query.get("maxResults", 50)), 100)
        return Reply(200, {"comments": [{"body": each} for each in shown[:size]]})

    def _issue(self, key):
        return self.tickets[int(key.removeprefix("GPU-")) - 1]

    def _fields(self):
        needed = ["summary", "project", "issuetype", *filter(None, [self.required_field])]
        return [
            *({"fieldId": name, "name": name.title(), "required": True} for name in needed),
            {"fieldId": "priority", "name": "Priority", "required": True, "hasDefaultValue": True},
            {"fieldId": "labels", "name": "Labels", "required": False},
        ]

    def _create(self, fields):
        summary = fields["summary"]
        require(fields["project"] == {"key": "GPU"}, 400, "valid project is required")
        require(fields["issuetype"] == {"name": "Task"}, 400, "issue type is required")
        require(len(summary.encode("utf-16-le")) < 2 * 255, 400, "summary is too long")
        require("\n" not in summary, 400, "summary holds a newline")
        require(not any(" " in label for label in fields["labels"]), 400, "label holds a space")
        require(self.required_field in {None, *fields}, 400, f"{self.required_field} is required")
        require(len(self.stored(fields["description"])) <= 32_767, 400, "CONTENT_LIMIT_EXCEEDED")
        self.tickets.append(Filed(summary, fields["description"], fields))
        return Reply(201, {"id": "10000", "key": f"GPU-{len(self.tickets)}"})

    def _attach(self, issue, call):
        require(call.headers["X-Atlassian-Token"] == "no-check", 403, "XSRF check failed")
        head = f"Content-Type: {call.headers['Content-Type']}\r\n\r\n".encode()
        (part,) = email.message_from_bytes(head + call.body).get_payload()
        require(part.get_param("name", header="Content-Disposition") == "file", 400, "no file")
        content = part.get_payload(decode=True)
        require(len(content) <= self.upload_limit, 413, "too large")
        issue.files.append((part.get_filename(), content))
        return Reply(200, [{"filename": part.get_filename()}])

    def _matches(self, query, with_key):
        label = re.fullmatch(r'labels = "([\w-]+)"', query["jql"])
        require(label, 400, "unbounded or invalid JQL")
        issues = [
            {"id": str(number)} | ({"key": f"GPU-{number}"} if with_key else {})
            for number, issue in self.searchable()
            if label[1] in issue.sent["labels"]
        ]
        return Reply(200, {"issues": issues})


class JiraCloudServer(_Jira):
    settings: ClassVar = {"system": "jira-cloud", "project": "GPU", "account": "bot@example.com"}
    root = "/rest/api/3/"
    types_key, fields_key = "issueTypes", "fields"
    authorization = "Basic " + base64.b64encode(f"bot@example.com:{SECRET}".encode()).decode()

    def stored(self, description):
        check_adf(description)
        return json.dumps(description)

    def search(self, rest, query):
        require(rest == ["jql"], 410, "this API has been removed")
        return self._matches(query, with_key="fields" in query)


class JiraDataCenterServer(_Jira):
    settings: ClassVar = {"system": "jira-data-center", "project": "GPU"}
    root = "/rest/api/2/"
    types_key = fields_key = "values"
    authorization = f"Bearer {SECRET}"

    def stored(self, description):
        require(isinstance(description, str), 400, "description must be a string")
        return description

    def search(self, rest, query):
        require(not rest, 404, "no such API")
        return self._matches(query, with_key=True)
