"""The state of the fake Google: accounts, tokens and files. Tests change it directly."""

import secrets
import time
from dataclasses import dataclass, field

WEB = "4711-web.apps.googleusercontent.com"
DESKTOP = "4711-desktop.apps.googleusercontent.com"
OTHER_APP = "9000-other.apps.googleusercontent.com"
SECRETS = {WEB: "web-secret", DESKTOP: "desktop-secret", OTHER_APP: "other-secret"}
FILE_SCOPE = "https://www.googleapis.com/auth/drive.file"
MAX_PINNED_REVISIONS = 200
MAX_UNPINNED_REVISIONS = 100


def create_id():
    return "1" + secrets.token_urlsafe(24)


@dataclass(eq=False)
class User:
    name: str
    sub: str = field(default_factory=lambda: str(10**20 + secrets.randbelow(10**20)))
    picked: set = field(default_factory=set)
    """The files that this user has given to the app."""
    token_seconds: int = 3599
    has_short_pages: bool = True
    """Each list starts with a page of three items and an empty page, as Drive's may."""
    is_api_enabled: bool = True
    """False simulates a project without the Drive API. It is per user so that tests can share a server."""
    quota_units: int = 0
    """What this user's calls have cost."""

    @property
    def email(self):
        return f"{self.name.lower()}.{self.sub[-6:]}@example.org"


@dataclass
class Grant:
    user: User
    client: str
    scope: str
    expires_at: float = float("inf")


@dataclass(eq=False)
class File:
    name: str
    id: str = field(default_factory=create_id)
    mime_type: str = "text/plain"
    parent: str = "root-folder"
    revisions: list = field(default_factory=list)
    """(id, bytes, the Grant that wrote it), oldest first."""
    pinned: set = field(default_factory=set)
    """The ids of the revisions with `keepForever`."""
    revision_failures: dict = field(default_factory=dict)
    """(status, reason) with which a method of `revisions`, such as "get", fails."""
    roles: dict = field(default_factory=dict)
    link_role: str | None = None
    resource_key: str | None = None
    shared_drive: bool = False
    trashed: bool = False
    locked: bool = False
    readers_download: bool = True
    no_ai_for: set = field(default_factory=set)
    target: File | None = None
    failure: tuple | None = None
    """(status, reason) with which every call about this file fails."""
    failures_left: float = float("inf")
    failed: int = 0
    before_upload: object = None
    """Called once, between the arrival of an upload and its taking effect."""

    @property
    def data(self):
        return self.revisions[-1][1]

    @property
    def text(self):
        return self.data.decode()

    @property
    def revision(self):
        return self.revisions[-1][0]

    def write(self, content, grant=None):
        data = content.encode() if isinstance(content, str) else content
        self.revisions.append(("0B" + secrets.token_hex(8), data, grant))
        unpinned = [id for id in self.revision_ids if id not in self.pinned]
        self.remove_revisions(unpinned[:-MAX_UNPINNED_REVISIONS])
        return self.revision

    @property
    def revision_ids(self):
        return [id for id, _, _ in self.revisions]

    def remove_revisions(self, ids):
        self.revisions = [revision for revision in self.revisions if revision[0] not in ids]
        self.pinned -= set(ids)

    def expire_revisions(self):
        """Purge what Drive does 30 days after the last upload."""
        self.remove_revisions(set(self.revision_ids[:-1]) - self.pinned)

    def share_with(self, user, role, picked=True):
        self.roles[user] = role
        if picked:
            user.picked.add(self.id)


class GoogleState:
    def __init__(self):
        self.users, self.files = [], {}
        self.access_tokens, self.refresh_tokens, self.codes = {}, {}, {}
        self.redirect_uris = set()
        """The redirect URIs that are registered for the web client."""
        self.issued = []
        """Every token and code, with its Grant."""

    def add_user(self, name):
        self.users.append(user := User(name))
        return user

    def add_file(self, owner, content, name="story.trl", **fields):
        file = File(name, **fields)
        self.files[file.id] = file
        if content is not None:
            file.write(content)
        file.share_with(owner, "organizer" if file.shared_drive else "owner")
        return file

    def issue_token(self, table, prefix, grant):
        token = prefix + secrets.token_urlsafe(24)
        table[token] = grant
        self.issued.append((token, grant))
        return token

    def issue_access_token(self, user, client, scope=f"openid profile {FILE_SCOPE}"):
        grant = Grant(user, client, scope, time.time() + user.token_seconds)
        return self.issue_token(self.access_tokens, "ya29.", grant)

    def get_grant(self, token):
        grant = self.access_tokens.get(token)
        return grant if grant and grant.expires_at > time.time() else None

    def expire_access_tokens(self, user):
        for grant in list(self.access_tokens.values()):
            if grant.user is user:
                grant.expires_at = 0

    def end_sign_in(self, user):
        for token, grant in list(self.refresh_tokens.items()):
            if grant.user is user:
                del self.refresh_tokens[token]
        self.expire_access_tokens(user)

    def count_issued(self, prefix, user, client):
        return sum(t.startswith(prefix) and g.user is user and g.client == client for t, g in self.issued)
