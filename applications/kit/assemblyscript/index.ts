// A kit for writing applications in AssemblyScript. SplitBFT's docs/kits.md is the guide.

import * as cluster from "./cluster";
import * as results from "./results";
import * as store from "./store";

export { cluster, results, store };
export { Application, Response, enter } from "./application";
export { Access, Caller, Usage } from "./cluster";
export { Entry, bytes, text, words } from "./encoding";
export { Fields, StoredRecord, list } from "./records";
export { Page, Request, escape } from "./web";
