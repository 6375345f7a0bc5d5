import { BookOpen, FilePlus, FileQuestionMark, FileText, type LucideIcon, Upload } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { confirmErasure } from "@/app/EraseDialog";
import type { FileEntry, FileList, StoredStory } from "@/generated/protocol";
import { loadRecoveredTexts } from "@/story/recoveredTexts";
import {
  Banner,
  Button,
  buildStoryUrl,
  callApi,
  EmptyState,
  runWithErrorToast,
  Section,
  useAsyncValue,
} from "@/studio";
import { formatDateTime } from "@/ui/format";
import { chooseFiles, copyExample, promptForNewStory, uploadCount } from "./actions";

const MIN_FILES_FOR_SEARCH = 8;
const MAX_LISTED = 200;

function formatExampleTitle(example: string): string {
  return example
    .replace(/\.trl$/, "")
    .replaceAll("_", " ")
    .replace(/\b\w/g, (letter) => letter.toUpperCase());
}

/** A file key that ends with the name is a path, which distinguishes files with the same name. */
function getPathLabel({ file, name }: FileEntry): string {
  return file.endsWith(name) ? file : name;
}

interface FilesProps {
  files: FileEntry[];
  icon?: LucideIcon;
  getLabel?: (entry: FileEntry) => string;
}

function FileListView({ files, icon: Icon = FileText, getLabel = getPathLabel }: FilesProps) {
  const [query, setQuery] = useState("");
  if (!files.length)
    return <EmptyState>No stories yet. Make one, copy an example or drop a .trl file here.</EmptyState>;
  const matches = files.filter((file) => getLabel(file).toLowerCase().includes(query.trim().toLowerCase()));
  return (
    <>
      {files.length >= MIN_FILES_FOR_SEARCH && (
        <input
          type="search"
          aria-label="Find a story"
          placeholder="Find a story"
          onInput={(e) => setQuery(e.currentTarget.value)}
        />
      )}
      <ul class="list card stories">
        {matches.slice(0, MAX_LISTED).map((file) => (
          <li key={file.file}>
            <a class="item" href={buildStoryUrl(file.file)}>
              <Icon size={16} class="muted" />
              <span class="grow clip">{getLabel(file)}</span>
              {file.modified !== null && (
                <small class="muted wide-only">{formatDateTime(file.modified)}</small>
              )}
            </a>
          </li>
        ))}
        {!matches.length && <li class="empty">No story has that in its name.</li>}
        {matches.length > MAX_LISTED && (
          <li class="empty">Search to find the other {matches.length - MAX_LISTED}.</li>
        )}
      </ul>
    </>
  );
}

function UnlistedStories({ stories, reload }: { stories: StoredStory[]; reload: () => void }) {
  return (
    <Section title="Stories that Drive no longer lists">
      <small class="muted">
        Their files were trashed, deleted or unshared. The relay still has their text and history.
      </small>
      <ul class="list card stories">
        {stories.map((story) => (
          <li key={story.document} class="item">
            <FileQuestionMark size={16} class="muted" />
            <span class="grow clip">{story.name}</span>
            <Button
              small
              onClick={async () => (await confirmErasure({ ...story, hasFile: false })) && reload()}
            >
              Erase…
            </Button>
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function Stories() {
  const { value, problem, reload } = useAsyncValue(
    () => callApi<FileList>("GET", "/api/files"),
    [uploadCount.value],
  );
  useEffect(() => {
    // A story that can still be opened offers its recovered text on its own page.
    if (value)
      void loadRecoveredTexts(({ door: target }) => !value.files.some(({ file }) => file === target.file));
  }, [value]);
  const actions = (
    <>
      <Button icon={Upload} onClick={chooseFiles}>
        Add a file
      </Button>
      <Button kind="primary" icon={FilePlus} onClick={() => void promptForNewStory()}>
        New story
      </Button>
    </>
  );
  return (
    <>
      <Section title="Stories" actions={actions}>
        {problem && (
          <Banner
            tone="danger"
            actions={
              <Button small onClick={reload}>
                Try again
              </Button>
            }
          >
            {problem.message}
          </Banner>
        )}
        {value ? (
          <FileListView files={value.files} />
        ) : (
          !problem && <EmptyState busy>Looking for stories…</EmptyState>
        )}
        {value && <small class="muted clip">In {value.place}</small>}
      </Section>
      {value && value.missing.length > 0 && (
        <Section title="Stories without a file">
          <small class="muted">
            The relay still has their text. Open one to download it or recreate its file.
          </small>
          <FileListView files={value.missing} icon={FileQuestionMark} getLabel={({ name }) => name} />
        </Section>
      )}
      {value?.unlisted?.length ? <UnlistedStories stories={value.unlisted} reload={reload} /> : null}
      {value && (
        <Section title="Start from an example">
          <div class="examples">
            {value.examples.map((example) => (
              <button
                key={example}
                type="button"
                class="card"
                onClick={() => runWithErrorToast(() => copyExample(example))}
              >
                <BookOpen size={18} />
                {formatExampleTitle(example)}
              </button>
            ))}
          </div>
        </Section>
      )}
    </>
  );
}
