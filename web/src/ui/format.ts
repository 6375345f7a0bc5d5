const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/** Formats a Unix time, given in seconds, as a date and a time. */
export function formatDateTime(seconds: number): string {
  return DATE_TIME_FORMAT.format(seconds * 1000);
}

/** Like `formatDateTime`, but omits the date if it is today. */
export function formatTime(seconds: number): string {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? date.toLocaleString([], { timeStyle: "short" }) : formatDateTime(seconds);
}
