"""Agents' edits and proposals. `edits.py` has the whole path of an edit."""

from troperoom_relay.extension import Extension
from troperoom_relay.extensions.agent_edits.edits import handle_edit


class AgentEditsExtension(Extension):
    methods = (handle_edit,)
