import type { ComponentChildren } from "preact";

interface Props {
  tone?: "info" | "warning" | "danger";
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Banner({ tone = "info", actions, children }: Props) {
  return (
    <div class={`banner ${tone}`} role={tone === "info" ? "status" : "alert"}>
      <p>{children}</p>
      {actions && <div class="row">{actions}</div>}
    </div>
  );
}
