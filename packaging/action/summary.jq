# An outcome as Markdown. The sandbox chose some of its text, so punctuation becomes entities.
def text: tostring | gsub("(?<mark>[^A-Za-z0-9 ,./=-])"; "&#\(.mark | explode[0]);");
def code: "<code>\(text)</code>";
def most: 50;

def table($title; $headings; rows):
  [rows] as $rows
  | select($rows != [])
  | "\n#### \($title)\n\n| \($headings | join(" | ")) |\n|\($headings | map("---|") | add)",
    ($rows[:most][] | "| \(map(code) | join(" | ")) |"),
    (select($rows | length > most) | "\nand \($rows | length - most) more");

"### corral: \(.outcome), status \(.exit_status)\n",
(.limit // empty | "It reached its \(code) limit.\n"),
(.error // empty | (.message | code), (.fixes[] | "- \(.label | text): \(.action | code)")),
(.usage // empty
 | "\(.elapsed_ms / 1000) s, \(.cpu_ms / 1000) s of CPU, \(.peak_memory / 1048576 | floor) MB at most."),
table("Blocked"; ["What", "Times", "Why", "To allow"];
      .denials[] | [([.method, .host, .port, .path] | map(values | tostring) | join(" ")),
                    .count, .reason // "", .fix // ""]),
table("Staged changes"; ["Change", "Path"]; (.changes.files // [])[] | [.status, .path]),
table("Held files"; ["Path", "Why"]; .held[] | [.path, .reason])
