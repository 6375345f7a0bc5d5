import { EditorView } from "@codemirror/view";

// Participant colours are dark, as backgrounds for white text, so the dark theme lightens them for carets.
const PEER_COLOR = "light-dark(var(--person), color-mix(in srgb, var(--person), white 35%))";

const buildUnderlineStyle = (color: string, style: string) => ({
  backgroundImage: "none",
  paddingBottom: "0",
  textDecoration: `underline ${style} var(${color})`,
  textDecorationSkipInk: "none",
  textUnderlineOffset: "3px",
});

/** CodeMirror in the page's own colours. */
export const editorTheme = EditorView.theme({
  "&": {
    height: "100%",
    color: "var(--text)",
    backgroundColor: "var(--paper)",
    fontSize: "var(--code-size)",
  },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.7", fontVariantLigatures: "none" },
  ".cm-content": { padding: "22px 0 30vh" },
  ".cm-line": { padding: "0 20px 0 8px" },
  ".cm-cursor, .cm-dropCursor": { borderLeft: "2px solid var(--accent)" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": {
    background: "var(--selection)",
  },
  ".cm-activeLine": { backgroundColor: "transparent" },
  "&.cm-focused .cm-activeLine": { backgroundColor: "var(--hover)" },
  ".cm-gutters": { backgroundColor: "var(--paper)", color: "var(--faint)", border: "none" },
  ".cm-lineNumbers .cm-gutterElement": { padding: "0 6px 0 14px", minWidth: "44px" },
  ".cm-activeLineGutter": { backgroundColor: "transparent", color: "var(--text)" },
  ".cm-placeholder": { color: "var(--faint)" },
  ".cm-panels": { backgroundColor: "var(--surface)", color: "var(--text)", borderColor: "var(--line)" },
  ".cm-tooltip": {
    backgroundColor: "var(--raised)",
    border: "1px solid var(--line)",
    borderRadius: "var(--radius)",
    boxShadow: "var(--shadow)",
    fontFamily: "var(--sans)",
    fontSize: "13px",
  },
  ".cm-diagnostic": { padding: "6px 10px", maxWidth: "min(480px, 90vw)", borderLeftWidth: "3px" },
  ".cm-diagnostic-error": { borderLeftColor: "var(--danger)" },
  ".cm-diagnostic-warning": { borderLeftColor: "var(--warning)" },
  ".cm-diagnostic-hint": { borderLeftColor: "var(--faint)" },
  ".cm-diagnosticAction": { backgroundColor: "var(--accent)", color: "var(--on-accent)" },
  ".cm-lintRange-error": buildUnderlineStyle("--danger", "wavy"),
  ".cm-lintRange-warning": buildUnderlineStyle("--warning", "wavy"),
  ".cm-lintRange-hint": buildUnderlineStyle("--faint", "dotted"),
  ".cm-peers": { pointerEvents: "none" },
  ".cm-peer-selection": { backgroundColor: PEER_COLOR, opacity: "0.22" },
  ".cm-peer-caret": { borderLeft: `2px solid ${PEER_COLOR}`, marginLeft: "-1px" },
  ".cm-peer-name": {
    position: "absolute",
    bottom: "100%",
    left: "-2px",
    padding: "0 5px",
    borderRadius: "4px 4px 4px 0",
    background: "var(--person)",
    color: "white",
    font: "600 10.5px/14px var(--sans)",
    whiteSpace: "nowrap",
  },
});
