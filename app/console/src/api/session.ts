// The key lasts as long as the browser tab.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Schemas } from "./types";

export const storedKey = () => sessionStorage.getItem("key");

export function storeKey(key: string | null) {
  if (key) sessionStorage.setItem("key", key);
  else sessionStorage.removeItem("key");
  dispatchEvent(new Event("session"));
}

export const SessionContext = createContext<Schemas["Session"] | null>(null);

/** Whether the key may delete. */
export const useIsAdmin = () => useContext(SessionContext)?.role === "admin";

/** Whether the key reaches every model. */
export const useIsUnlimited = () => useContext(SessionContext)?.models === null;
