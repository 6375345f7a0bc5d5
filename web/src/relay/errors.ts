import { type ErrorInfo, MESSAGES } from "@/generated/protocol";

/** An expected error, whose message is written for the user. */
export class AppError extends Error implements ErrorInfo {
  override readonly name = "AppError";
  readonly code: string;

  constructor({ code, message }: ErrorInfo) {
    super(message);
    this.code = code;
  }

  static fromCode(code: keyof typeof MESSAGES): AppError {
    return new AppError({ code, message: MESSAGES[code] });
  }
}

export function toErrorInfo(error: unknown): ErrorInfo {
  if (error instanceof AppError) return { code: error.code, message: error.message };
  return { code: "internal", message: error instanceof Error ? error.message : String(error) };
}

export function createNotPossibleError(message: string): AppError {
  return new AppError({ code: "not_possible", message });
}
