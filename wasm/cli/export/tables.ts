// Series as one long table, in CSV, JSON Lines or Parquet.
import { ByteWriter, ParquetWriter, schemaFromColumnData, type ColumnSource } from "hyparquet-writer";
import { csvLine, type Cell } from "../../src/csv.js";
import { formatNumber } from "../../src/text.js";
import { known, valueAt, type Sheet } from "./sheets.js";

const ROWS_PER_PIECE = 1024;
const ROWS_PER_GROUP = 65_536;

export type Piece = string | Uint8Array;

/** Turns series into the pieces of a file, holding few rows at a time. */
export interface TableEncoder {
  start(): Piece;
  add(run: string, sheet: Sheet): Iterable<Piece>;
  end(): Piece;
}

interface Column {
  name: string;
  type: "STRING" | "INT64" | "DOUBLE";
  cell: (sheet: Sheet, row: number, run: string) => Cell;
}

const statistic = (name: Exclude<keyof Sheet["series"], "value">, type: Column["type"]): Column => ({
  name,
  type,
  cell: ({ series }, row) => known(series[name][row]),
});

const COLUMNS: Column[] = [
  { name: "run", type: "STRING", cell: (_sheet, _row, run) => run },
  { name: "name", type: "STRING", cell: ({ name }) => name },
  { name: "worker", type: "STRING", cell: ({ worker }) => worker },
  { name: "mode", type: "STRING", cell: ({ mode }) => mode },
  { name: "step", type: "INT64", cell: ({ modeStep }, row) => modeStep[row] },
  { ...statistic("globalStep", "INT64"), name: "global_step" },
  { name: "wall_time", type: "DOUBLE", cell: ({ wallTime }, row) => known(wallTime[row]) },
  { name: "value", type: "DOUBLE", cell: valueAt },
  statistic("count", "INT64"),
  ...(["min", "max", "mean", "std", "l1", "l2"] as const).map((name) => statistic(name, "DOUBLE")),
  ...(["nan", "inf", "zeros", "flags"] as const).map((name) => statistic(name, "INT64")),
];

function textEncoder(heading: string, line: (cells: Cell[]) => string): TableEncoder {
  return {
    start: () => heading,
    *add(run, sheet) {
      for (let at = 0; at < sheet.rows.length; at += ROWS_PER_PIECE) {
        const rows = sheet.rows.slice(at, at + ROWS_PER_PIECE);
        yield rows.map((row) => line(COLUMNS.map(({ cell }) => cell(sheet, row, run)))).join("");
      }
    },
    end: () => "",
  };
}

function jsonLine(cells: Cell[]): string {
  const members = cells.map((cell, at) => {
    const isNonFinite = typeof cell === "number" && !Number.isFinite(cell);
    return `"${COLUMNS[at]?.name}":${JSON.stringify(isNonFinite ? formatNumber(cell) : (cell ?? null))}`;
  });
  return `{${members.join(",")}}\n`;
}

function parquetEncoder(): TableEncoder {
  const emptyColumns = (): (ColumnSource & { data: unknown[] })[] =>
    COLUMNS.map(({ name, type }) => ({ name, type, data: [] }));
  let columnData = emptyColumns();
  const writer = new ByteWriter();
  const parquet = new ParquetWriter({ writer, schema: schemaFromColumnData({ columnData }) });
  // The writer goes on counting its offset in the file.
  const takeBytes = (): Uint8Array => {
    const bytes = writer.getBytes().slice();
    writer.index = 0;
    return bytes;
  };
  const writeGroup = (): void => {
    void parquet.write({ columnData, rowGroupSize: ROWS_PER_GROUP });
    columnData = emptyColumns();
  };
  return {
    start: takeBytes,
    *add(run, sheet) {
      for (const row of sheet.rows) {
        COLUMNS.forEach(({ type, cell }, at) => {
          const content = cell(sheet, row, run) ?? null;
          columnData[at]?.data.push(type === "INT64" && content !== null ? BigInt(content) : content);
        });
        if (columnData[0]?.data.length !== ROWS_PER_GROUP) continue;
        writeGroup();
        yield takeBytes();
      }
    },
    end() {
      writeGroup();
      void parquet.finish();
      return takeBytes();
    },
  };
}

export const TABLE_ENCODERS = {
  csv: () => textEncoder(csvLine(COLUMNS.map(({ name }) => name)), csvLine),
  jsonl: () => textEncoder("", jsonLine),
  parquet: parquetEncoder,
} satisfies Record<string, () => TableEncoder>;
