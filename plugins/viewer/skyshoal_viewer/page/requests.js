// Talks to the server.

import { say } from "./dom.js";

export async function ask(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

// The server sends each array as { float32: its bytes in base64 }.
export function parse(text) {
  return JSON.parse(text, (_, value) => {
    if (typeof value?.float32 !== "string") return value;
    const characters = atob(value.float32);
    const bytes = new Uint8Array(characters.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
    return new Float32Array(bytes.buffer);
  });
}

let acting = Promise.resolve();

// Requests go one at a time, so they take effect in order. A refusal is shown after `subject`.
export function act(request, subject = "") {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request) };
  acting = acting.then(() => ask("act", options)).then(
    () => say(""),
    (error) => error instanceof TypeError || say(subject + error.message), // the page itself reports a lost server
  );
  return acting;
}
