"""Drive v3. Paths, parameters and fields are checked against Google's discovery document."""

import email
import hashlib
import json
import re

from googleapiclient.discovery_cache import get_static_doc
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.relay.drive.google.state import FILE_SCOPE, MAX_PINNED_REVISIONS, create_id

DISCOVERY = json.loads(get_static_doc("drive", "v3"))
_WRITERS = ("owner", "organizer", "writer")
_PAGE_SIZE = 100
_QUOTA_UNITS = {"get": 5, "list": 100, "download": 200, "create": 50, "update": 50, "delete": 50}
_LITERAL = r"'((?:[^'\\]|\\.)*)'"
_CONDITIONS = {
    r"trashed = (false)": lambda file, _: not file.trashed,
    rf"name = {_LITERAL}": lambda file, name: file.name == name,
    rf"{_LITERAL} in parents": lambda file, parent: file.parent == parent,
    rf"not mimeType contains {_LITERAL}": lambda file, part: part not in file.mime_type,
}


class DriveError(Exception):
    pass


def _select_fields(value, schema, fields):
    """Applies a selection such as `id,capabilities(canEdit)`."""
    if schema.get("type") == "array":
        return [_select_fields(item, schema["items"], fields) for item in value]
    properties = DISCOVERY["schemas"].get(schema.get("$ref"), schema)["properties"]
    selected = {}
    for name, inner in re.findall(r"(\w+)(?:\(((?:[^()]|\([^()]*\))*)\))?", fields):
        if name not in properties:
            raise DriveError(400, "invalidParameter")
        if value.get(name) is not None:
            selected[name] = _select_fields(value[name], properties[name], inner) if inner else value[name]
    return selected


def _get_page(request, user, name, items):
    number, start = map(int, request.query_params.get("pageToken", "0:0").split(":"))
    size = min(int(request.query_params.get("pageSize", _PAGE_SIZE)), _PAGE_SIZE)
    if user.has_short_pages and number < 2:
        size = min(size, (3, 0)[number])
    token = f"{number + 1}:{start + size}" if start + size < len(items) else None
    return {name: items[start : start + size], "nextPageToken": token}


class Drive:
    def __init__(self, state):
        self.state = state
        self._resumable = {}

    def build_routes(self):
        handlers = {
            ("about", "get"): self.get_about,
            ("files", "list"): self.list_files,
            ("files", "get"): self.get_file,
            ("files", "create"): self.create_file,
            ("files", "update"): self.update_file,
            ("revisions", "list"): self.list_revisions,
            ("revisions", "get"): self.get_revision,
            ("revisions", "update"): self.update_revision,
            ("revisions", "delete"): self.delete_revision,
        }
        routes = [Route("/resumable/{session}", self.resume_upload, methods=["PUT"])]
        for (resource, name), handler in handlers.items():
            method = DISCOVERY["resources"][resource]["methods"][name]
            paths = [f"/{DISCOVERY['servicePath']}{method['path']}"]
            paths += [method["mediaUpload"]["protocols"]["simple"]["path"]] if "mediaUpload" in method else []
            routes += [
                Route(p, self._create_endpoint(method, handler), methods=[method["httpMethod"]])
                for p in paths
            ]
        return routes

    def _create_endpoint(self, method, handler):
        async def handle_request(request):
            try:
                if (
                    request.query_params.keys()
                    - method.get("parameters", {})
                    - DISCOVERY["parameters"].keys()
                ):
                    raise DriveError(400, "invalidParameter")
                grant = self.state.get_grant(request.headers.get("authorization", "").removeprefix("Bearer "))
                if not grant or FILE_SCOPE not in grant.scope.split():
                    raise DriveError(401, "authError")
                if not grant.user.is_api_enabled:
                    raise DriveError(403, "accessNotConfigured")
                is_download = request.query_params.get("alt") == "media"
                grant.user.quota_units += _QUOTA_UNITS[
                    "download" if is_download else method["id"].rpartition(".")[2]
                ]
                body = await request.body()

                def build_response(content):
                    result = handler(request, grant, content)
                    if result is None:
                        return Response(status_code=204)
                    if isinstance(result, bytes):
                        return Response(result)
                    fields = request.query_params.get("fields", "id,name,mimeType")
                    return JSONResponse(_select_fields(result, method["response"], fields))

                if request.query_params.get("uploadType") == "resumable":
                    self._resumable[session := create_id()] = build_response
                    return Response(headers={"location": f"{request.base_url}resumable/{session}"})
                return build_response(body)
            except DriveError as drive_error:
                status, reason = drive_error.args
                error = {"code": status, "message": reason, "errors": [{"reason": reason, "message": reason}]}
                return JSONResponse({"error": error}, status)

        return handle_request

    async def resume_upload(self, request):
        return self._resumable.pop(request.path_params["session"])(await request.body())

    def get_about(self, request, grant, _):
        return {"user": {"displayName": grant.user.name}}

    def list_files(self, request, grant, _):
        query, all_drives = request.query_params["q"], request.query_params.get("includeItemsFromAllDrives")
        files = [
            f for f in list(self.state.files.values()) if f.id in grant.user.picked and grant.user in f.roles
        ]
        for pattern, predicate in _CONDITIONS.items():
            if match := re.search(pattern, query):
                files = [file for file in files if predicate(file, re.sub(r"\\(.)", r"\1", match[1]))]
                query = query.replace(match[0], "")
        if set(query.split()) - {"and"}:
            raise DriveError(400, "invalid")
        resources = [_build_resource(f, grant.user) for f in files if all_drives or not f.shared_drive]
        return _get_page(request, grant.user, "files", resources)

    def get_file(self, request, grant, _):
        file = self._get_visible_file(request, grant)
        resource = _build_resource(file, grant.user)
        if request.query_params.get("alt") != "media":
            return resource
        if not file.revisions:
            raise DriveError(403, "fileNotDownloadable")
        if not resource["capabilities"]["canDownload"]:
            raise DriveError(403, "cannotDownloadFile")
        return file.data

    def create_file(self, request, grant, body):
        message = email.message_from_bytes(
            f"content-type: {request.headers['content-type']}\n\n".encode() + body
        )
        boundary = b"--" + message.get_boundary().encode()
        fields, data = (part.partition(b"\n\n")[2][:-1] for part in body.split(boundary)[1:3])
        fields = json.loads(fields)
        return _build_resource(
            self.state.add_file(grant.user, data, fields["name"], parent=fields["parents"][0]), grant.user
        )

    def update_file(self, request, grant, body):
        file = self._get_visible_file(request, grant)
        if not _build_resource(file, grant.user)["capabilities"]["canModifyContent"]:
            raise DriveError(403, "insufficientFilePermissions")
        if upload := request.query_params.get("uploadType"):
            if upload != "resumable" and len(body) > 5 * 2**20:
                raise DriveError(413, "uploadTooLarge")
            callback, file.before_upload = file.before_upload, None
            if callback:
                callback()
            file.write(body, grant)
        else:
            for name, value in json.loads(body).items():
                setattr(file, name, value)
        return _build_resource(file, grant.user)

    def list_revisions(self, request, grant, _):
        file = self._get_revised_file(request, grant, "list")
        revisions = [{"id": id, "keepForever": id in file.pinned} for id in file.revision_ids]
        return _get_page(request, grant.user, "revisions", revisions)

    def get_revision(self, request, grant, _):
        file, id = self._get_revised_file(request, grant, "get"), request.path_params["revisionId"]
        if id not in file.pinned and id != file.revision:
            raise DriveError(403, "cannotDownloadRevision")
        return file.revisions[file.revision_ids.index(id)][1]

    def update_revision(self, request, grant, body):
        file, id = self._get_revised_file(request, grant, "update"), request.path_params["revisionId"]
        if json.loads(body) != {"keepForever": True}:
            raise DriveError(400, "badRequest")
        if len(file.pinned | {id}) > MAX_PINNED_REVISIONS:
            # Google documents the limit, but not this reason.
            raise DriveError(403, "limitExceeded")
        file.pinned.add(id)
        return {"id": id, "keepForever": True}

    def delete_revision(self, request, grant, _):
        file = self._get_revised_file(request, grant, "delete")
        if len(file.revisions) == 1:
            raise DriveError(400, "cannotDeleteOnlyRevision")
        file.remove_revisions([request.path_params["revisionId"]])

    def _get_revised_file(self, request, grant, method_name):
        file = self._get_visible_file(request, grant, all_drives=True)
        if not _build_resource(file, grant.user)["capabilities"]["canReadRevisions"]:
            raise DriveError(403, "insufficientFilePermissions")
        if failure := file.revision_failures.get(method_name):
            raise DriveError(*failure)
        if request.path_params.get("revisionId", file.revision) not in file.revision_ids:
            raise DriveError(404, "notFound")
        return file

    def _get_visible_file(self, request, grant, all_drives=False):
        file = self.state.files.get(request.path_params["fileId"])
        if not file:
            raise DriveError(404, "notFound")
        if file.failure and file.failures_left > 0:
            file.failures_left -= 1
            file.failed += 1
            raise DriveError(*file.failure)
        has_key = request.headers.get("x-goog-drive-resource-keys") == f"{file.id}/{file.resource_key}"
        shared = grant.user in file.roles or (file.link_role and (has_key or not file.resource_key))
        supported = all_drives or request.query_params.get("supportsAllDrives") == "true"
        if not shared or file.id not in grant.user.picked or (file.shared_drive and not supported):
            raise DriveError(404, "notFound")
        return file


def _build_resource(file, user):
    writer, target = file.roles.get(user, file.link_role) in _WRITERS, file.target
    return {
        "id": file.id,
        "name": file.name,
        "mimeType": file.mime_type,
        "parents": [file.parent],
        "trashed": file.trashed,
        "modifiedTime": "2026-05-04T03:02:01.000Z",
        "size": str(len(file.data)) if file.revisions else None,
        "headRevisionId": file.revision if file.revisions else None,
        "md5Checksum": hashlib.md5(file.data).hexdigest() if file.revisions else None,
        "resourceKey": file.resource_key,
        "driveId": "0AShared" if file.shared_drive else None,
        "ownedByMe": None if file.shared_drive else file.roles.get(user) == "owner",
        "shortcutDetails": target and {"targetId": target.id, "targetResourceKey": target.resource_key},
        "capabilities": {
            "canEdit": writer,
            "canModifyContent": writer and not file.locked,
            "canDownload": writer or file.readers_download,
            "canReadRevisions": writer,
            "canAccessViaGenAi": user not in file.no_ai_for,
        },
    }
