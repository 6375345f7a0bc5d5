// The features come first: their stylesheets must precede the shared ones in the cascade.
import { ALL_FEATURES } from "./features";
import "@fontsource-variable/inter";
import "@fontsource-variable/jetbrains-mono";
import "./ui/styles/tokens.css";
import "./ui/styles/base.css";
import "./ui/styles/controls.css";
import "./ui/styles/overlays.css";
import "./ui/styles/layout.css";
import { batch, effect } from "@preact/signals";
import { render } from "preact";
import { App } from "./app/App";
import { features, findLandingPage } from "./app/feature";
import { openStory, parseStoryTarget } from "./app/session";
import { fetchIdentity, identity, retryUntilReachable } from "./relay/http";
import { theme } from "./ui/preferences";

features.push(...ALL_FEATURES);

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});

render(<App />, document.getElementById("app") as HTMLElement);

void retryUntilReachable(fetchIdentity).then((user) =>
  batch(() => {
    identity.value = user;
    if (!findLandingPage()) openStory(parseStoryTarget(new URL(location.href)));
  }),
);
