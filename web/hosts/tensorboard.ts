// Fills the frame that TensorBoard gives trialscope/_tensorboard_plugin.py. Its base is the plugin's route.
import { followTheme } from "./theme.js";

export async function render(): Promise<void> {
  const elements = new URL("elements.js", document.baseURI).href;
  try {
    await import(elements);
  } catch {
    document.body.textContent = await (await fetch(elements)).text(); // the server's reason
    return;
  }
  const viewer = document.createElement("trialscope-viewer");
  viewer.setAttribute("src", new URL(import.meta.url).searchParams.get("src") ?? "");
  viewer.style.height = "100vh";
  document.body.style.margin = "0";
  followTheme(viewer, parent.document.body, ({ classList }) => classList.contains("dark-mode"));
  document.body.append(viewer);
}
