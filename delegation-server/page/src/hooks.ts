// The address bar, and requests that repeat.

import { useEffect, useState } from "preact/hooks";

/** The parts of `#/view/item`. */
export function useRoute(): string[] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return hash.split("/").slice(1);
}

/**
 * The latest result of `ask`, which is called again `pause` milliseconds after each answer while the page is in view.
 * When `keys` change it starts afresh, and is `undefined` until the first answer.
 */
export function usePoll<T>(ask: () => Promise<T>, pause: number, keys: unknown[]): T | undefined {
  const [result, setResult] = useState<T>();
  useEffect(() => {
    let [wanted, timer] = [true, 0];
    const round = async (): Promise<void> => {
      if (!document.hidden) {
        const answer = await ask();
        if (wanted) setResult(() => answer);
      }
      if (wanted) timer = window.setTimeout(round, pause);
    };
    setResult(undefined);
    void round();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, keys);
  return result;
}
