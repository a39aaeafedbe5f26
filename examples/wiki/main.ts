// A wiki for ordinary browsers. A quorum answers each request, and no replica's host sees a page.

import {
  Application, Fields, Page, Request, Response, StoredRecord, bytes, cluster, enter, escape, store, text,
} from "../../applications/kit/assemblyscript";

const MAX_TITLE: i32 = 80;
const MAX_TEXT: i32 = 20_000;
const MAX_LISTED: u32 = 100;
const STYLE: string = "body{font:18px/1.5 system-ui;max-width:40em;margin:2em auto;padding:0 1em}" +
  "textarea{width:100%;height:8em}article{white-space:pre-wrap;margin:1em 0}";

class Article extends StoredRecord {
  text: string = "";
  editor: string = "";
  edits: u64 = 0;

  kind(): string {
    return "Article";
  }

  describe(fields: Fields): void {
    this.text = fields.text("text", this.text);
    this.editor = fields.text("editor", this.editor);
    this.edits = fields.number("edits", this.edits);
  }
}

function address(title: string): string {
  return "/page?title=" + encodeURIComponent(title);
}

function page(status: u16, title: string, markup: string): Response {
  return Page.html(status, `<!doctype html><html lang="en"><title>${escape(title)}</title>
<meta name="viewport" content="width=device-width"><style>${STYLE}</style>
<nav><a href="/">All pages</a></nav><h1>${escape(title)}</h1>${markup}`);
}

function index(after: string): Response {
  const kind = new Article();
  // "0" is the character after the slash.
  const found = store.scan(kind.place(after + "\0"), bytes(kind.kind() + "0"), false, MAX_LISTED);
  let items = "", title = "";
  for (let at = 0; at < found.length; at++) {
    title = text(found[at].key.subarray(kind.place("").length));
    items += `<li><a href="${escape(address(title))}">${escape(title)}</a>`;
  }
  const hasMore = title != "" && store.scan(kind.place(title + "\0"), bytes(kind.kind() + "0"), false, 1).length > 0;
  const more = hasMore ? `<a href="/?after=${escape(encodeURIComponent(title))}">More</a>` : "";
  return page(200, "Wiki", `<ul>${items}</ul>${more}<form action="/page">
<label>Title <input name="title" required maxlength="${MAX_TITLE}"></label> <button>Open</button></form>`);
}

function show(status: u16, title: string, article: Article, draft: string, note: string): Response {
  return page(status, title, `<article>${escape(article.text)}</article><p>${escape(note)}</p>
<form method="post" action="${escape(address(title))}">
<input type="hidden" name="edits" value="${article.edits}">
<label>Text <textarea name="text" maxlength="${MAX_TEXT}">\n${escape(draft)}</textarea></label>
<button>Save</button></form>`);
}

function save(title: string, article: Article, request: Request): Response {
  // A form counts a line break as one character, and sends two.
  const draft = request.field("text").replaceAll("\r\n", "\n");
  if (draft.length > MAX_TEXT) return page(413, "Too long", `A page has up to ${MAX_TEXT} characters.`);
  if (request.field("edits") != article.edits.toString()) {
    return show(409, title, article, draft, "Someone saved this page meanwhile. Your text is below.");
  }
  article.text = draft;
  article.editor = cluster.caller().name;
  article.edits++;
  article.save(title);
  return Page.redirect(address(title));
}

function serve(method: string, argument: Uint8Array): Response {
  const request = Request.parse(method, argument);
  if (!request) return Response.refuse("this is a site; open it through the gateway");
  if (request.method != "GET" && request.method != "POST") return page(405, "Not allowed", "");
  if (request.path == "/") return index(request.field("after"));
  const title = request.field("title").trim();
  if (request.path != "/page" || title == "" || title.length > MAX_TITLE) return page(404, "Not found", "");
  const article = new Article();
  const exists = article.load(title);
  if (request.method == "POST") return save(title, article, request);
  const note = exists ? `Edit ${article.edits}, by ${article.editor}.` : "No one has written this page yet.";
  return show(exists ? 200 : 404, title, article, article.text, note);
}

class Wiki extends Application {
  execute(method: string, argument: Uint8Array): Response {
    return serve(method, argument);
  }

  query(method: string, argument: Uint8Array): Response {
    return serve(method, argument);
  }
}

export function splitbft_app_1(entry: u32, inputLength: u32): u32 {
  return enter(new Wiki(), entry, inputLength);
}
