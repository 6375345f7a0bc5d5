"""Changes to the project's files by local agents and by the owner, with their journal and undo."""

from troperoom_relay.extension import Extension
from troperoom_relay.extensions.project_files import clients


class ProjectFilesExtension(Extension):
    methods = (clients.handle_focus,)
