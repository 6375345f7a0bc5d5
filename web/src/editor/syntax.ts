/** Lexical syntax highlighting, which works before the engine has started. Semantic marks come from the engine. */
import {
  type IndentContext,
  indentService,
  StreamLanguage,
  type StringStream,
  syntaxHighlighting,
} from "@codemirror/language";
import { Tag, tagHighlighter } from "@lezer/highlight";

const STYLES = "comment directive string number keyword scope declared tag verb key variable edge mark";
const tokenTable = Object.fromEntries(STYLES.split(" ").map((style) => [`trl_${style}`, Tag.define()]));

const NAME = /^[\p{L}_][\p{L}\p{N}\p{M}_]*/u;
const SCOPE = /^(arc|act|scene|beat|rule)(?= +[\p{L}\p{N}_"$+])/u;
const DECLARATION = /^(char|obj|set|evt|concept|work|attr|prop|state|rel|verb|stat)(?= +[\p{L}_$<])/u;
const KEYWORD =
  /^((import|ref|from|imply|alias|assoc|chron|resolve|retcon|foreach|print|past|future|where|in|as|aka|not)(?= +[\p{L}_$"({])|(when|then|unique)(?=:)|(not|count|dialog|surface|surface_global|prompt|fork|before|after)(?=\())/u;
const EDGE = /^(!--|->|--|><|!>|!@|!=|==|<=|>=|<<|>>|~>|~~|@@|[<>@|]|\.\.\.)/;

interface TokenizerState {
  inLongString: boolean;
  /** The style for the next name, as determined by the previous token. */
  nextNameStyle: string | null;
  lastToken: string;
}

function readLongString(stream: StringStream, state: TokenizerState): string {
  state.inLongString = !stream.match(/^.*?"""(?!")/);
  if (state.inLongString) stream.skipToEnd();
  return "string";
}

function readToken(stream: StringStream, state: TokenizerState): string | null {
  const { nextNameStyle, lastToken } = state;
  const expectName = (nameStyle: string, tokenStyle: string) => {
    state.nextNameStyle = nameStyle;
    return tokenStyle;
  };
  state.nextNameStyle = null;
  if (state.inLongString || stream.match('"""')) return readLongString(stream, state);
  if (stream.match(/^\/\/\s*@[\w-]+.*/)) return "directive";
  if (stream.match(/^\/\/.*/)) return "comment";
  if (stream.match(/^"(\\.|[^"\\])*"?/)) return "string";
  if (stream.match(/^\$[\p{L}\p{N}\p{M}_]*/u)) return "variable";
  if (nextNameStyle && (stream.match(NAME) || stream.match(/^\d+/))) return nextNameStyle;
  if (stream.match(/^(-?\d+(\.\d+)?|(true|false)\b)/)) return "number";
  if (stream.match(/^\[[-+?!]?[&~]/)) return expectName("verb", "verb");
  if (stream.match(/^\[([-+?!][=#%@^]?|[=#%@^])/) || (lastToken !== "=" && stream.match("["))) {
    return expectName("tag", "tag");
  }
  if (stream.match(SCOPE)) return expectName("scope", "keyword");
  if (stream.match(DECLARATION)) return expectName("declared", "keyword");
  if (stream.match(KEYWORD)) return "keyword";
  if (stream.match(NAME)) return stream.match(/^ *=(?!=)/, false) ? "key" : null;
  if (stream.match(EDGE)) return "edge";
  stream.next();
  return "mark";
}

export const tropeLang = StreamLanguage.define<TokenizerState>({
  name: "tropelang",
  tokenTable,
  startState: () => ({ inLongString: false, nextNameStyle: null, lastToken: "" }),
  token(stream, state) {
    if (stream.sol()) state.nextNameStyle = null;
    if (stream.eatSpace()) return null;
    const tokenStyle = readToken(stream, state);
    state.lastToken = stream.current();
    return tokenStyle && `trl_${tokenStyle}`;
  },
  languageData: {
    commentTokens: { line: "//" },
    closeBrackets: { brackets: ["(", "[", "{", '"', '"""'], before: ")]}:,>" },
    indentOnInput: /^\s*(\}|then:)$/,
    wordChars: "$",
  },
});

export const highlighter = tagHighlighter(
  Object.entries(tokenTable).map(([name, tag]) => ({ tag, class: name.replace("_", "-") })),
);

/** Indents like the previous line: one unit more if that opens a block, one less if this line closes one. */
function computeIndentation(context: IndentContext, offset: number): number {
  const { doc } = context.state;
  const line = doc.lineAt(offset);
  const previousLine =
    context.simulatedBreak === offset
      ? line.text.slice(0, offset - line.from)
      : doc.line(Math.max(1, line.number - 1)).text;
  const opensBlock = /([{([]|\b(when|then):)\s*(\/\/.*)?$/.test(previousLine);
  const closesBlock = /^\s*([})\]]|then:)/.test(context.textAfterPos(offset));
  const depth = context.countColumn(previousLine, previousLine.search(/\S|$/));
  return Math.max(0, depth + context.unit * (Number(opensBlock) - Number(closesBlock)));
}

export const syntaxExtensions = [
  tropeLang,
  syntaxHighlighting(highlighter),
  indentService.of(computeIndentation),
];
