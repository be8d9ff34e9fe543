// UTF-8. A loop over bytes would take seconds for a large answer, so this goes through the engine's native functions.

/** Over a string with one character for each byte: as much of one character as is there, or a stray byte. */
const SEQUENCE =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]?|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{0,2}|[\x80-\xff]/g;
const UNFINISHED = /(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})$/;

export function bytesOf(source: AllowSharedBufferSource): Uint8Array {
  if (!ArrayBuffer.isView(source)) return new Uint8Array(source);
  return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
}

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array<ArrayBuffer> {
    return Uint8Array.fromBase64(btoa(unescape(encodeURIComponent(`${text}`.toWellFormed()))));
  }
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  #held = "";
  #isAtStart = true;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`a plugin can decode only UTF-8, not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  decode(source: AllowSharedBufferSource = new Uint8Array(), { stream = false } = {}): string {
    const binary = this.#held + atob(bytesOf(source).toBase64());
    this.#held = (stream && binary.slice(-3).match(UNFINISHED)?.[0]) || "";
    const text = this.#text(binary.slice(0, binary.length - this.#held.length));
    const hasMark = this.#isAtStart && !this.ignoreBOM && text.startsWith("\ufeff");
    this.#isAtStart = !stream || (this.#isAtStart && text === "");
    return hasMark ? text.slice(1) : text;
  }

  #text(binary: string): string {
    const text = strictly(binary);
    if (text === undefined && this.fatal) throw new TypeError("the bytes are not UTF-8");
    return text ?? binary.replace(SEQUENCE, (sequence) => strictly(sequence) ?? "\ufffd");
  }
}

function strictly(binary: string): string | undefined {
  try {
    return decodeURIComponent(escape(binary));
  } catch (error) {
    if (error instanceof URIError) return undefined;
    throw error;
  }
}
