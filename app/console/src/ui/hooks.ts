// Loading, acting and remembering.

import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError } from "../api/calls";

export type Load<T> = { data?: T; error?: unknown; reload: () => void };
type LoadOptions<T> = {
  /** Seconds until the next load. 0 stops. */
  every?: number | ((data?: T) => number);
  /** Seconds to wait before loading again, for keys that follow typing. */
  debounce?: number;
  /** Whether the last result shows while that of new keys loads. */
  keepPrevious?: boolean;
};

/** What `load` gives. It runs again on `reload`, and when `keys` change. */
export function useLoad<T>(load: () => Promise<T>, keys: unknown[] = [], options: LoadOptions<T> = {}) {
  const { every, debounce = 0, keepPrevious } = options;
  const [state, setState] = useState<{ data?: T; error?: unknown; key?: string }>({});
  const [round, setRound] = useState(0);
  const reload = () => setRound((count) => count + 1);
  const key = JSON.stringify(keys);
  // biome-ignore lint/correctness/useExhaustiveDependencies: `keys` stand for what `load` uses.
  useEffect(() => {
    let isWanted = true;
    let timer = setTimeout(attempt, state.key ? 1000 * debounce : 0);
    let data = state.key === key ? state.data : undefined;
    async function attempt() {
      let error: unknown;
      try {
        data = await load();
      } catch (caught) {
        error = caught;
        // A page that is being filled in outlasts a moment without the service.
        if (!isTransient(caught)) data = undefined;
      }
      if (!isWanted) return;
      setState({ data, error, key });
      const seconds = typeof every === "function" ? every(data) : every;
      if (seconds) timer = setTimeout(attempt, 1000 * seconds);
    }
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, round]);
  const isStale = state.key !== key;
  const shown: typeof state = isStale && !keepPrevious ? {} : state;
  return { data: shown.data, error: shown.error, isStale, reload };
}

const TRANSIENT = ["unreachable", "unexpected_answer", "database_unavailable", "rate_limited", "stopping"];
const isTransient = (error: unknown) => error instanceof ApiError && TRANSIENT.includes(error.code);

export type Action = ReturnType<typeof useAction>;

/** `run` makes an event handler that runs once at a time, and keeps its failure for a message. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; error?: unknown }>({});
  const isRunning = useRef(false);
  const run = (action: () => unknown) => async (event?: Event) => {
    event?.preventDefault();
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    try {
      await action();
      setState({});
    } catch (error) {
      setState({ error });
    }
    isRunning.current = false;
  };
  return { ...state, run };
}

/** State that outlasts a reload, under a name. */
export function useStored<T>(name: string, initial: () => T, storage: Storage = localStorage) {
  const [value, setValue] = useState<T>(() => JSON.parse(storage.getItem(name) ?? "null") ?? initial());
  const store = (changed: T) => {
    storage.setItem(name, JSON.stringify(changed));
    setValue(changed);
  };
  return [value, store] as const;
}

/** Whether the component is still on the page, for work that may end after the user has left. */
export function useIsShown() {
  const isShown = useRef(true);
  useEffect(
    () => () => {
      isShown.current = false;
    },
    [],
  );
  return () => isShown.current;
}

/** State of several fields. `bind` gives a control the props for one. */
export function useFields<T extends object>(initial: T) {
  const [values, setValues] = useState(initial);
  const bind = <K extends keyof T>(name: K) => ({
    value: values[name],
    onValue: (value: T[K]) => setValues((before) => ({ ...before, [name]: value })),
  });
  return [values, bind] as const;
}
