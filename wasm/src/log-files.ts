// For hosts that pick out a TensorBoard event file. The core decides what it holds.

export const isEventFile = (name: string): boolean => /tfevents[^/]*(?<!\.(zip|tar|tgz|gz))$/.test(name);
