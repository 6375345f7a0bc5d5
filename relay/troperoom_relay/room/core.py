"""The methods and commands that every room has, whichever extensions are installed."""

from troperoom_relay.room import admission, commands, document_methods, erasure, session_methods
from troperoom_relay.room.hooks import RoomHooks


class CoreHandlers(RoomHooks):
    methods = (
        document_methods.flush_updates,
        document_methods.read_text,
        document_methods.get_info,
        document_methods.call_engine,
        document_methods.read_imports,
        document_methods.serve_engine,
        document_methods.save_file,
        document_methods.show_conflict,
        document_methods.rename_file,
        document_methods.preview_corpus,
        document_methods.choose_corpus,
        session_methods.start_session,
        session_methods.end_session,
        session_methods.require_approval,
        session_methods.replace_invite,
        session_methods.decide_admission,
        session_methods.set_muted,
    )
    commands = (
        admission.enter_as_host,
        admission.enter_as_guest,
        admission.find_corpus,
        commands.run_on_behalf,
        erasure.erase_story,
    )
