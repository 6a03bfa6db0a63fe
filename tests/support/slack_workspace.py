"""A Slack workspace's state, and the Web API methods that change it."""

import itertools
import math
import time
from collections import defaultdict
from dataclasses import dataclass

from tests.support.slack_limits import groups_pinged, message_faults, view_faults, walk

TEAM = "T1"
BOT_USER = "UBOT"
UPLOAD_PROCESSING = 3

# Method: the scope it needs, and its calls per minute.
METHODS = {
    "auth.test": (None, math.inf),
    "chat.postMessage": ("chat:write", math.inf),
    "chat.postEphemeral": ("chat:write", 100),
    "chat.update": ("chat:write", 50),
    "conversations.open": ("im:write", 50),
    "conversations.info": (None, 50),
    "conversations.history": (None, 50),
    "conversations.replies": (None, 50),
    "users.conversations": ("channels:read", 50),
    "users.info": ("users:read", 100),
    "users.list": ("users:read", 20),
    "users.lookupByEmail": ("users:read.email", 50),
    "files.getUploadURLExternal": ("files:write", 100),
    "files.completeUploadExternal": ("files:write", 100),
    "views.open": (None, 100),
    "views.update": (None, 100),
    "views.publish": (None, 100),
}


class ApiError(Exception):
    """Becomes `{"ok": false, "error": ...}`."""


class TooMany(Exception):
    """Becomes a 429; its argument is Retry-After."""


@dataclass
class File:
    name: str
    length: int
    data: bytes | None = None
    channel: str | None = None
    comment: str = ""
    complete: bool = False
    thread: str | None = None
    usable_at: float = math.inf


class Workspace:
    def __init__(self, scopes):
        self.scopes = set(scopes)
        self.rate_limits = True
        self.users, self.channels, self.files, self.homes, self.views = {}, {}, {}, {}, {}
        self.ephemeral = []
        self.user_groups = set()
        """Those that the bot is meant to ping."""
        self.violations = []
        self.url = ""
        self._history = defaultdict(list)
        self._triggers, self._people = {}, {}
        self._recent = defaultdict(list)
        self._ids = itertools.count(1)
        self._skew = 0.0

    def now(self):
        return time.time() + self._skew

    def advance(self, seconds):
        self._skew += seconds

    def add_user(self, user, email=None, guest=False, team=TEAM, **flags):
        self.users[user] = {
            "id": user,
            "team_id": team,
            "is_restricted": guest,
            "is_ultra_restricted": False,
            "profile": {"email": email} if email else {},
            **flags,
        }

    def add_channel(self, channel, member=True, private=False, external=False, people=None):
        """`member` is whether the bot is in it; `people` defaults to everyone."""
        self._people[channel] = people
        self.channels[channel] = {
            "id": channel,
            "name": f"team-{channel.lower()}",
            "is_member": member,
            "is_private": private,
            "is_ext_shared": external,
            "is_shared": external,
        }

    def messages(self, channel):
        """The bot's own, in threads too."""
        return [each for each in self._history[channel] if each["user"] == BOT_USER]

    def write(self, channel, text, user="U1", thread=None):
        """A person's message, of which the app hears nothing."""
        message = {"type": "message", "user": user, "text": text, "channel": channel}
        message |= {"ts": self._new_ts()} | ({"thread_ts": thread} if thread else {})
        self._history[channel].append(message)
        return message

    def dms(self, user):
        return self.messages(f"D{user}")

    def invoke(self, method, args):
        if method not in METHODS:
            self.violations.append(f"unknown method {method}")
            raise ApiError("unknown_method")
        scope, per_minute = METHODS[method]
        self._need(scope)
        self._rate_limiter(method, per_minute, 60)
        return getattr(self, "_" + method.replace(".", "_"))(args)

    def _new_id(self, prefix):
        return f"{prefix}{next(self._ids):06d}"

    def _new_ts(self):
        return f"{int(self.now())}.{self._new_id('')}"

    def _need(self, scope):
        if scope and scope not in self.scopes:
            raise ApiError("missing_scope")

    def _rate_limiter(self, what, most, window):
        recent = self._recent[what] = [t for t in self._recent[what] if t > self.now() - window]
        if self.rate_limits and len(recent) >= most:
            raise TooMany(math.ceil(recent[0] + window - self.now()))
        recent.append(self.now())

    def _check(self, surface, faults, shares_files=True):
        files = [part["slack_file"]["id"] for part in walk(surface) if "slack_file" in part]
        found = list(faults(surface))
        if not shares_files and any(
            id in self.files and not self.files[id].channel for id in files
        ):
            self.violations.append("a private reply or a view shows a file that nobody may open")
        found += [f"pings {group}" for group in groups_pinged(surface) - self.user_groups]
        self.violations += found
        if found or not all(
            i in self.files and self.files[i].usable_at < self.now() for i in files
        ):
            raise ApiError("invalid_blocks")

    def _channel(self, id, action=None):
        channel = self.channels.get(id)
        if channel is None or (channel["is_private"] and not channel["is_member"]):
            raise ApiError("channel_not_found")
        if action:
            kind = "groups" if channel["is_private"] else "channels"
            self._need(f"{'im' if channel.get('is_im') else kind}:{action}")
        return channel

    def _joined(self, id, action=None):
        if not self._channel(id, action)["is_member"]:
            raise ApiError("not_in_channel")

    def _append(self, channel, args):
        fields = ("text", "blocks", "metadata", "thread_ts")
        kept = {name: args[name] for name in fields if name in args}
        message = {
            **kept,
            "channel": channel,
            "ts": self._new_ts(),
            "user": BOT_USER,
            "bot_id": "B1",
        }
        self._history[channel].append(message)
        return message

    def _auth_test(self, args):
        return {"team_id": TEAM, "team": "example", "user_id": BOT_USER, "bot_id": "B1"}

    def _chat_postMessage(self, args):
        channel = args["channel"]
        if channel in self.users:
            channel = self._conversations_open({"users": channel})["channel"]["id"]
        self._channel(channel)
        if "chat:write.public" not in self.scopes:
            self._joined(channel)
        self._check(args, message_faults)
        self._rate_limiter(channel, 1, 1)
        return {"channel": channel, "ts": self._append(channel, args)["ts"]}

    def _chat_postEphemeral(self, args):
        self._joined(args["channel"])
        self._check(args, message_faults, shares_files=False)
        thread = args.get("thread_ts")
        if thread and not any(m.get("thread_ts") == thread for m in self._history[args["channel"]]):
            self.violations.append("a private reply in a thread with no replies is never shown")
        kept = {name: args[name] for name in args if name != "metadata"}
        self.ephemeral.append(kept | {"response_type": "ephemeral", "ts": self._new_ts()})
        return {}

    def _chat_update(self, args):
        self._channel(args["channel"])
        self._check(args, message_faults)
        for message in self._history[args["channel"]]:
            if message["ts"] == args["ts"]:
                message |= {k: args[k] for k in ("text", "blocks", "metadata") if k in args}
                return {"channel": args["channel"], "ts": args["ts"]}
        raise ApiError("message_not_found")

    def _conversations_open(self, args):
        user = self._users_info({"user": args["users"]})["user"]["id"]
        self.add_channel(f"D{user}")
        self.channels[f"D{user}"] |= {"is_im": True, "user": user}
        return {"channel": {"id": f"D{user}"}}

    def _conversations_info(self, args):
        return {"channel": self._channel(args["channel"], "read")}

    def _conversations_history(self, args):
        self._joined(args["channel"], "history")
        found = [
            dict(message)
            for message in reversed(self._history[args["channel"]])
            if float(message["ts"]) > float(args.get("oldest", 0)) and "thread_ts" not in message
        ]
        for message in found:
            if "metadata" in message and not args.get("include_all_metadata"):
                message["metadata"] = {"event_type": message["metadata"]["event_type"]}
        start = int(args.get("cursor") or 0)
        end = start + min(int(args.get("limit", 100)), 999)
        more = end < len(found)
        cursor = {"next_cursor": str(end) if more else ""}
        return {"messages": found[start:end], "has_more": more, "response_metadata": cursor}

    def _conversations_replies(self, args):
        self._joined(args["channel"], "history")
        history = self._history[args["channel"]]
        found = [each for each in history if args["ts"] in (each["ts"], each.get("thread_ts"))]
        if not found:
            raise ApiError("thread_not_found")
        return {"messages": found}

    def _users_info(self, args):
        if args["user"] not in self.users:
            raise ApiError("user_not_found")
        user = self.users[args["user"]]
        return {"user": user if "users:read.email" in self.scopes else user | {"profile": {}}}

    def _users_list(self, args):
        users = list(self.users)[: int(args["limit"])]
        return {"members": [self._users_info({"user": each})["user"] for each in users]}

    def _users_conversations(self, args):
        shared = [
            channel
            for id, channel in self.channels.items()
            if (self._people[id] is None or args["user"] in self._people[id])
            and not channel.get("is_im")
            and (channel["is_member"] or not channel["is_private"])
        ]
        return {"channels": shared, "response_metadata": {"next_cursor": ""}}

    def _users_lookupByEmail(self, args):
        for user in self.users.values():
            if user["profile"].get("email", "").lower() == args["email"].lower():
                return {"user": user}
        raise ApiError("users_not_found")

    def _files_getUploadURLExternal(self, args):
        if not int(args["length"]):
            raise ApiError("invalid_arguments")
        id = self._new_id("F")
        self.files[id] = File(args["filename"], int(args["length"]))
        return {"file_id": id, "upload_url": f"{self.url}/upload/{id}"}

    def _files_completeUploadExternal(self, args):
        channel = args.get("channel_id")
        if channel:
            self._joined(channel)
        for entry in args["files"]:
            file = self.files.get(entry["id"])
            if file is None or file.complete or len(file.data or b"") != file.length:
                raise ApiError("file_not_found")
            file.complete, file.channel, file.thread = True, channel, args.get("thread_ts")
            file.usable_at = self.now() + UPLOAD_PROCESSING
            file.comment = args.get("initial_comment", "")
        return {"files": args["files"]}

    def _views_open(self, args):
        issued = self._triggers.pop(args["trigger_id"], None)
        if issued is None:
            raise ApiError("exchanged_trigger_id")
        if self.now() - issued > 3:
            raise ApiError("expired_trigger_id")
        return self._show(self._new_id("V"), args["view"])

    def _views_update(self, args):
        if args["view_id"] not in self.views:
            raise ApiError("not_found")
        return self._show(args["view_id"], args["view"])

    def _views_publish(self, args):
        self._check(args["view"], view_faults, shares_files=False)
        self.homes[args["user_id"]] = args["view"] | {"id": f"VH{args['user_id']}"}
        return {"view": self.homes[args["user_id"]]}

    def _show(self, id, view):
        self._check(view, view_faults)
        self.views[id] = view | {"id": id}
        return {"view": self.views[id]}
