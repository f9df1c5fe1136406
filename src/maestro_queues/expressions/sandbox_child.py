"""The program that a sandbox process runs: one line of JSON in, one line of JSON out.

It is started by path and imports nothing of this package, so that it starts quickly. Each job gets a
new QuickJS context, which has no module loader and no host functions: hence no files and no network.
"""

import json
import os
import queue
import signal
import sys
import threading
from typing import Any

# It takes what it needs from the globals first, since the job's own names may shadow any of them.
_RUNNER = r"""
(job, data) => {
  const {stringify, parse, rawJSON} = JSON, {isFinite} = Number, text = String, run = eval, Failure = RangeError;
  let reply = '{"error":{"code":"ScriptError","message":"the script waits for a promise that nothing settles."}}';
  const strict = (key, value) => {
    if (typeof value === "number" && !isFinite(value))
      throw new Failure(`the result holds ${value}, which is not a JSON number.`);
    return value;
  };
  const failed = error => {
    const message = error?.message ?? (typeof error === "object" ? stringify(error) : error);
    const code = error?.code ?? error?.name ?? "ScriptError";
    const detail = error?.detail ?? error?.stack ?? "";
    reply = stringify({error: {code: text(code), message: text(message), detail: text(detail)}});
  };
  const quiet = () => {};
  globalThis.console = {log: quiet, info: quiet, warn: quiet, error: quiet, debug: quiet};
  // QuickJS has no locales, and would ignore the arguments that ask for one.
  if (job.includes("ocale")) for (const {prototype} of [Date, Number, BigInt, Array, String]) {
    const names = ["String", "DateString", "TimeString", "UpperCase", "LowerCase"].map(each => `toLocale${each}`);
    for (const name of [...names, "localeCompare"].filter(each => each in prototype)) {
      const stock = prototype[name];
      Object.defineProperty(prototype, name, {writable: true, configurable: true, value(...given) {
        if (given.slice(name === "localeCompare" ? 1 : 0).some(each => each !== undefined))
          throw new Failure(`there is no locale support, so ${name}() takes no locale or options. Use a handler.`);
        return stock.apply(this, given);
      }});
    }
  }
  // A JavaScript number would change the last digits of a long account or invoice number.
  const exact = (key, value, {source}) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
  BigInt.prototype.toJSON = function () { return rawJSON(text(this)); };
  // Maestro hands over a caught error as JSON text, which its files parse. Here it is an object already.
  JSON.parse = (value, reviver) => parse(value?.constructor === Object ? stringify(value) : value, reviver);
  const {this: self, ...names} = parse(data, /\d{16}/.test(data) ? exact : undefined);
  Object.assign(globalThis, names);
  (async () => { reply = stringify({value: await run(job).call(self)}, strict); })().catch(failed);
  return () => reply;
}
"""


def _answer(quickjs: Any, job: dict[str, Any], data: str) -> str:
    context = quickjs.Context()
    context.set_memory_limit(job["memory"])
    try:
        reply = context.eval(_RUNNER)(job["code"], data)
        while context.execute_pending_job():
            pass
        return str(reply())
    except (quickjs.JSException, MemoryError) as error:
        # The runner catches everything that the script throws, unless no memory is left to do so.
        return json.dumps({"error": {"code": "InternalError", "message": "out of memory", "detail": str(error)}})


def _serve(jobs: "queue.SimpleQueue[bytes]") -> None:
    try:
        import quickjs

        while True:
            job, _, data = jobs.get().partition(b"\t")
            sys.stdout.buffer.write(_answer(quickjs, json.loads(job), data.decode()).encode() + b"\n")
            sys.stdout.buffer.flush()
    finally:
        os._exit(1)


def main() -> None:
    # Ctrl-C and service managers signal the whole group, and a worker that is stopping lets its steps finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.path.append(sys.argv[1])
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    # QuickJS stops recursion at 1 MB of stack, which is more than some platforms give a thread.
    threading.stack_size(8 * 1024 * 1024)
    threading.Thread(target=_serve, args=(jobs,), daemon=True).start()
    # QuickJS releases the GIL, so this thread sees the parent's end even while a script loops for ever.
    for line in sys.stdin.buffer:
        jobs.put(line)
    os._exit(0)


if __name__ == "__main__":
    main()
