/** Re-exports what most features need. See docs/contributing/studio-development.md. */

export { AppBar } from "./app/AppBar";
export type { Command, Feature, Panel, StoryView } from "./app/feature";
export { Notice } from "./app/Notice";
export { RecoveredTextBanners } from "./app/RecoveredTexts";
export { buildStoryUrl, openStory, parseStoryTarget } from "./app/session";
export { type OffsetRange, Revision, toOffset, toOffsets, toPosition } from "./editor/positions";
export type { EngineAnswer } from "./engine/engine";
export { AppError, toErrorInfo } from "./relay/errors";
export { callApi, identity } from "./relay/http";
export { type Analysis, useAnalysis, watchAnalysis } from "./story/analysis";
export { memoizePerStory, type Story } from "./story/story";
export { Banner } from "./ui/Banner";
export { Button } from "./ui/Button";
export { CopyField, EmptyState, FormError, Section, Switch } from "./ui/components";
export { confirmAction, Dialog, promptForText, showDialog } from "./ui/Dialog";
export { Menu } from "./ui/Menu";
export { Message } from "./ui/Message";
export { activePanel, createPreference } from "./ui/preferences";
export { runWithErrorToast, showToast } from "./ui/toast";
export { copyText, downloadText } from "./ui/transfer";
export { useAsyncValue } from "./ui/useAsyncValue";
