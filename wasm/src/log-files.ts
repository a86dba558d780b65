// The files of TensorBoard logs and tfdbg dumps, for hosts that pick files out. The core decides what they hold.

export const isEventFile = (name: string): boolean => /tfevents[^/]*(?<!\.(zip|tar|tgz|gz))$/.test(name);
export const isLogFile = (name: string): boolean => isEventFile(name) || /^tfdbg_events\.[^/]*$/.test(name);
