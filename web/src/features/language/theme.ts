import { EditorView } from "@codemirror/view";

const control = {
  margin: "0",
  padding: "3px 9px",
  minHeight: "28px",
  border: "1px solid var(--line-strong)",
  borderRadius: "var(--radius)",
  fontSize: "13px",
};

/** CodeMirror's search bar, completion list and folds, in the page's colours. */
export const toolsTheme = EditorView.theme({
  ".cm-panels-top": { borderBottom: "1px solid var(--line)" },
  ".cm-panel.cm-search": {
    padding: "4px 40px 8px 14px",
    fontFamily: "var(--sans)",
    "& input, & button, & label": { margin: "4px 6px 0 0" },
    "& label": { display: "inline-flex", alignItems: "center", fontSize: "12.5px", verticalAlign: "middle" },
    "& input[type=checkbox]": { margin: "0 4px" },
    "& [name=close]": { top: "4px", width: "28px", fontSize: "18px", textAlign: "center" },
  },
  ".cm-textfield": { ...control, backgroundColor: "var(--paper)" },
  ".cm-button": {
    ...control,
    backgroundColor: "var(--raised)",
    backgroundImage: "none",
    "&::first-letter": { textTransform: "uppercase" },
    "&:active": { backgroundImage: "none" },
  },
  ".cm-searchMatch": {
    backgroundColor: "transparent",
    borderRadius: "2px",
    outline: "1px solid var(--warning)",
  },
  ".cm-searchMatch-selected": { backgroundColor: "var(--warning-soft)", outlineWidth: "2px" },
  ".cm-selectionMatch, .cm-snippetField": {
    backgroundColor: "var(--hover)",
    outline: "1px solid var(--line)",
  },
  "&.cm-focused .cm-matchingBracket": { backgroundColor: "var(--selection)", borderRadius: "2px" },
  "&.cm-focused .cm-nonmatchingBracket": { backgroundColor: "transparent" },
  ".cm-foldPlaceholder": {
    margin: "0 4px",
    padding: "0 6px",
    border: "none",
    backgroundColor: "var(--accent-soft)",
    color: "var(--accent)",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": {
    maxHeight: "16em",
    maxWidth: "min(520px, 92vw)",
    padding: "4px",
    fontFamily: "var(--mono)",
    "& > li": { display: "flex", alignItems: "baseline", padding: "4px 8px", borderRadius: "5px" },
    "& > li[aria-selected]": { background: "var(--accent-soft)", color: "var(--text)" },
  },
  ".cm-completionMatchedText": { color: "var(--accent)", fontWeight: "700", textDecoration: "none" },
  ".cm-completionDetail": { color: "var(--muted)", fontStyle: "normal", fontSize: "12px" },
  ".cm-tooltip.cm-completionInfo": { maxWidth: "260px", padding: "6px 10px", color: "var(--muted)" },
});
