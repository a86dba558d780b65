export type Mode = "TRAIN" | "EVAL" | "PREDICT" | "GLOBAL";
