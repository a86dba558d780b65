// Ways to use the viewer in a page, and to read what it shows.
import { readFileSync } from "node:fs";
import axe from "axe-core";

/** Waits until nothing is being read or drawn. One thing leads to the next, so it looks several times. */
export async function settled(page) {
  for (
    let quiet = 0;
    quiet < 3;
    quiet = (await page.locator('[aria-busy="true"]').count()) > 0 ? 0 : quiet + 1
  ) {
    await page.locator('[aria-busy="true"]').first().waitFor({ state: "detached" });
    await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 25)));
  }
}

export const card = (page, heading) => page.getByRole("group", { name: heading, exact: true }).first();

/** Waits until the chart is drawn, and gives each line's [x, y] points by its label. On a log scale, y is log10. */
export async function charted(page, heading) {
  await card(page, heading).locator("canvas").waitFor();
  await settled(page);
  return card(page, heading).evaluate((section) => {
    const { datasets } = section.getRootNode().host.chart.data;
    return Object.fromEntries(datasets.map(({ label, data }) => [label, data.map(({ x, y }) => [x, y])]));
  });
}

/** The least and the greatest of a chart's axis. */
export async function rangeOf(page, heading, axis = "x") {
  await charted(page, heading);
  return card(page, heading).evaluate((section, axis) => {
    const { min, max } = section.getRootNode().host.chart.scales[axis];
    return [min, max];
  }, axis);
}

/** Where on the page a place in a chart's units lies. */
export async function pixelAt(page, heading, x, y) {
  await charted(page, heading);
  await card(page, heading).locator("canvas").scrollIntoViewIfNeeded();
  return card(page, heading).evaluate(
    (section, [x, y]) => {
      const { canvas, scales, chartArea } = section.getRootNode().host.chart;
      const { left, top } = canvas.getBoundingClientRect();
      const down = y === undefined ? (chartArea.top + chartArea.bottom) / 2 : scales.y.getPixelForValue(y);
      return [left + scales.x.getPixelForValue(x), top + down];
    },
    [x, y],
  );
}

export async function dragAcross(page, heading, from, to) {
  const [start, end] = [await pixelAt(page, heading, from), await pixelAt(page, heading, to)];
  await page.mouse.move(...start);
  await page.mouse.down();
  await page.mouse.move(...end, { steps: 3 });
  await page.mouse.up();
}

/** An element's text as it reads, on one line. */
export const textOf = async (locator) => (await locator.innerText()).replace(/\s+/g, " ").trim();

export async function legendOf(page, heading) {
  await charted(page, heading);
  return textOf(card(page, heading).getByRole("list"));
}

/** The inspector's statistics, as text by their names. */
export async function figuresOn(page) {
  await card(page, "Statistics").waitFor();
  await settled(page);
  const rows = await card(page, "Statistics").locator("tbody tr").allInnerTexts();
  return Object.fromEntries(
    rows.map((row) => row.trim().split(/\s*\t\s*/)).map(([name, ...cells]) => [name, cells.join(" ")]),
  );
}

/** Presses a button, and gives the name and the bytes of the file that it saves. */
export async function saved(page, button) {
  await settled(page);
  const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
  return { name: download.suggestedFilename(), bytes: readFileSync(await download.path()) };
}

/** A chart's CSV file as objects. No cell may hold a comma. */
export async function tableOf(page, heading) {
  await charted(page, heading);
  const { bytes } = await saved(page, card(page, heading).getByRole("button", { name: "CSV" }));
  const [columns, ...rows] = bytes
    .toString()
    .trim()
    .split("\r\n")
    .map((line) => line.split(","));
  return rows.map((row) => Object.fromEntries(columns.map((column, at) => [column, row[at]])));
}

/** The names in the table of runs, in order. It scrolls through, since only those in sight are drawn. */
export async function listedRuns(page) {
  await page.locator("trs-run-grid").waitFor();
  await settled(page);
  return page.getByRole("group", { name: "Table of runs" }).evaluate(async (scroller) => {
    const [names, start] = [[], scroller.scrollTop];
    for (let top = 0; top < scroller.scrollHeight; top += scroller.clientHeight) {
      scroller.scrollTop = top;
      await new Promise(requestAnimationFrame);
      for (const row of scroller.querySelectorAll("tbody tr"))
        names[row.ariaRowIndex - 3] = row.querySelector("bdi").textContent;
    }
    scroller.scrollTop = start;
    return names;
  });
}

export const inTree = (page, tensor) => page.getByRole("tree").getByTitle(tensor, { exact: true });

export const choose = (page, label, option) =>
  page.getByRole("combobox", { name: label, exact: true }).selectOption({ label: option });

/** What axe-core finds that is serious or worse. */
export async function barriersOn(page) {
  await settled(page);
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
  const grave = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return grave.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}

export const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();

/** A real drop, as from a file manager. */
export async function drop(page, paths) {
  const session = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await session.send("Input.dispatchDragEvent", {
      type,
      x: 400,
      y: 300,
      data: { items: [], files: paths, dragOperationsMask: 1 },
    });
  }
}
