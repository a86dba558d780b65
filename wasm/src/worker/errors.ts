// Lets a TrialError keep its class and code between threads; Comlink would pass on a plain Error.
import { transferHandlers } from "comlink";
import { TrialError, type TrialErrorCode } from "../errors.js";

export function keepTrialErrors(): void {
  const plain = transferHandlers.get("throw");
  if (!plain) return;
  transferHandlers.set("throw", {
    canHandle: plain.canHandle.bind(plain),
    serialize(thrown) {
      const { value } = thrown as { value: unknown };
      return value instanceof TrialError
        ? [{ code: value.code, message: value.message }, []]
        : plain.serialize(thrown);
    },
    deserialize(sent) {
      const { code, message } = sent as { code?: TrialErrorCode; message: string };
      if (code) throw new TrialError(code, message);
      return plain.deserialize(sent);
    },
  });
}
