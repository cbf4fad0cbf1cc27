// Requests to the server.

const TOKEN = `token=${encodeURIComponent(new URLSearchParams(location.search).get("token"))}`;
const UNREACHABLE =
  "ssal is not answering. If it was stopped, run `ssal label` again and open the address that it prints.";

/** It has no `status` if the server could not be reached. */
class Failure extends Error {
  constructor(message, status = null) {
    super(message);
    this.status = status;
  }

  /** Whether the page has lost its server, which the regular requests report by themselves. */
  get isCutOff() {
    return this.status === null || this.status === 403;
  }

  /** Whether the same request may succeed later. Otherwise it was refused. */
  get mayPass() {
    return this.isCutOff || this.status === 503;
  }
}

export const address = (path) => `/${path}?${TOKEN}`;

export function imageAddress(id, side) {
  const pixels = side * devicePixelRatio;
  return address(`image/${id}/${pixels <= 200 ? "small" : pixels <= 440 ? "medium" : "large"}`);
}

async function post(name, body, read) {
  try {
    const response = await fetch(address(name), { method: "POST", body: JSON.stringify(body) });
    if (response.ok) return await read(response);
    const { error } = await response.json().catch(() => ({ error: "ssal has failed. Its terminal has the details." }));
    throw new Failure(error, response.status);
  } catch (error) {
    throw error instanceof Failure ? error : new Failure(UNREACHABLE);
  }
}

export const call = (name, body = {}) => post(name, body, (response) => response.json());

export const listOfIds = (query) =>
  post("browse", query, async (response) => new Uint32Array(await response.arrayBuffer()));

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
