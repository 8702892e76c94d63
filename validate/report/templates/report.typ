// Sets the blocks of validate/report/document/blocks.py. Their text is only ever shown, never evaluated.
#let report = json(bytes(sys.inputs.document))

#let (ink, grey, rule, alarm) = (rgb("1c2126"), rgb("505a64"), rgb("d5d9de"), rgb("a12c00"))
#let (text-width, tallest-picture) = (170mm, 232mm)
#let fewest-rows = 35mm // of a long table that may begin at the foot of a page
#let sans = "DejaVu Sans"
#let colours = (
  pass: (rgb("005a41"), rgb("d5f2e6")),
  fail: (white, alarm),
  error: (white, alarm),
  skipped: (rgb("404850"), rgb("e3e6ea")),
)

#let badge(verdict) = if verdict != none {
  let (front, back) = colours.at(verdict, default: (rgb("664400"), rgb("ffedc2")))
  let word = text(font: sans, size: 0.68em, weight: "bold", fill: front, upper(verdict))
  box(fill: back, radius: 1.5pt, inset: (x: 0.35em), outset: (top: 0.25em, bottom: 0.22em), word)
}

// Lets a word that no column could hold break anywhere.
#let words(content) = if content.len() < 28 or not content.contains(regex("[^\s/-]{28}")) { content } else {
  show regex("[^\s/-]{28,}"): word => word.text.clusters().map(box).join()
  content
}

#let caption(it) = if it.number != "" {
  text(size: 9pt)[#metadata(none)#label(it.anchor)#strong(it.number + ".") #words(it.caption)]
}

#let cell(it, numeric) = {
  let body = if numeric { it.text.replace(" ", "\u{a0}").replace("-", "-\u{2060}") } else { words(it.text) }
  if it.verdict != none { box[#badge(it.verdict) #body] }
  else if it.style == "code" { text(font: "DejaVu Sans Mono", size: 6.5pt, it.text) }
  else if it.style == "missed" { text(fill: alarm, weight: "bold", body) }
  else if it.style == "group" { strong(body) }
  else if it.link != "" { link(label(it.link), body) }
  else { body }
  if it.detail != "" {
    linebreak()
    text(size: 0.88em, fill: grey, if numeric { box(it.detail) } else { words(it.detail) })
  }
}

// The width that a column needs, and the width that it would like. Typst's own choice lets words overlap.
#let column-widths(column, cells) = {
  let cells = cells.filter(it => it.width == 1)
  let widest(texts) = {
    let longest = texts.dedup().sorted(key: text => -text.len()).chunks(4).at(0, default: ())
    calc.max(0pt, ..longest.map(text => measure(text).width))
  }
  let pieces(texts) = texts.map(text => text.split()).flatten().filter(word => word.len() < 28)
  let texts = cells.map(it => it.text)
  let rigid = cells.filter(it => it.verdict != none or it.style != "plain").map(it => it + (detail: "")).dedup()
  let least = calc.max(
    ..rigid.map(it => measure(cell(it, column.numeric)).width),
    1.1 * widest(pieces((column.title,))),
    widest(if column.numeric { texts } else { pieces(texts) }),
    if column.numeric { 0.9 * widest(cells.map(it => it.detail)) } else { 0pt },
    if column.wide { 36mm } else if (..texts, column.title).any(text => text.len() >= 28) { 18mm } else { 0pt },
  )
  let title = calc.min(measure(strong(column.title)).width, if column.numeric { 19mm } else { 45mm })
  (least + 1pt, calc.max(least, title, calc.min(widest((..texts, ..cells.map(it => it.detail))), if column.wide { 60mm } else { 100mm })) + 1pt)
}

#let set-table(it, inset) = {
  let widths = it.columns.enumerate().map(((x, column)) => column-widths(column, it.rows.map(row => row.at(x))))
  let (least, most) = (0, 1).map(end => widths.map(pair => pair.at(end)).sum())
  // Text that follows a number is set off from it.
  let gaps = (0pt, ..it.columns.windows(2).map(((a, b)) => if a.numeric and not b.numeric { inset } else { 0pt }))
  let room = text-width - 2 * inset * widths.len() - gaps.sum()
  let share = if most <= room { 1 } else if least >= room { 0 } else { (room - least) / (most - least) }
  let shrink = calc.min(1, room / least)
  set text(size: shrink * 1em)
  table(
    columns: it.columns.zip(widths, gaps).map(((column, (low, high), gap)) => {
      if column.wide { 1fr } else { shrink * (low + share * (high - low)) + 2 * inset + gap }
    }),
    align: (x, y) => (if it.columns.at(x).numeric { right } else { left }) + (if y == 0 { bottom } else { top }),
    stroke: (x, y) => (top: if y < 2 { 0.6pt + ink } else { 0.3pt + rule }, bottom: 0.6pt + ink),
    inset: gaps.map(gap => (left: inset + gap, right: inset, y: 3.4pt)),
    table.header(..it.columns.map(column => strong(words(column.title)))),
    ..for row in it.rows {
      for (entry, column) in row.zip(it.columns) {
        if entry.height > 0 { (table.cell(
          rowspan: entry.height, colspan: entry.width, breakable: false,
          fill: if entry.style == "group" { rgb("f4f6f8") }, cell(entry, column.numeric),
        ),) }
      }
    },
  )
}

#let spans(parts) = for (script, part) in parts {
  if script == "sub" { sub(typographic: false, baseline: 0.28em, size: 0.72em, part) }
  else if script == "sup" { super(typographic: false, baseline: -0.5em, size: 0.72em, part) }
  else if script == "strong" { strong(words(part)) }
  else if script == "em" { emph(words(part)) }
  else if script == "code" { raw(part) }
  else if script == "reference" { link(label(part), report.numbers.at(part).replace(" ", "\u{a0}")) }
  else { words(part) }
}

#let setters = (
  heading: it => {
    let title = [#it.number#h(0.7em)#words(it.text)#if it.verdict != none [ #text(size: 10pt, badge(it.verdict))]]
    if it.number == "A1" { pagebreak(weak: true) }
    [#heading(level: it.level, title)#label(it.anchor)]
  },
  paragraph: it => {
    let body = [#badge(it.verdict) #if it.lead != "" { strong(words(it.lead)) } #words(it.text)]
    if it.style == "aside" { block(spacing: 0.7em, text(size: 9pt, fill: grey, body)) }
    else if it.style == "note" {
      block(spacing: 0.8em, stroke: (left: 1.5pt + rule), inset: (left: 6pt, y: 2pt), text(size: 9.5pt, body))
    } else { block(sticky: it.text.len() < 200, par(body)) }
  },
  prose: it => pad(left: 1.4em * it.depth, par[#if it.marker != "" { h(-1.4em) + box(width: 1.4em, it.marker) }#spans(it.spans)]),
  items: it => if it.numbered { enum(numbering: "[1]", ..it.texts.map(words)) } else { list(..it.texts.map(words)) },
  facts: it => grid(
    columns: (auto, 1fr), column-gutter: 1em, row-gutter: 0.75em,
    ..it.pairs.map(((name, value)) => (
      if name.len() > 18 { box(width: 35mm, strong(words(name))) } else { strong(name) }, words(value),
    )).flatten(),
  ),
  grid: it => block(above: 1.3em, below: 1.3em, breakable: it.rows.len() > 20, {
    if it.rows.len() > 20 {
      block(below: 0pt, height: fewest-rows, breakable: false)
      v(-fewest-rows)
    }
    block(above: 0pt, below: 0.6em, sticky: true, caption(it))
    set text(size: if it.columns.len() > 8 { 8pt } else { 8.8pt }, number-width: "tabular")
    set par(leading: 0.45em)
    context set-table(it, if it.columns.len() > 6 { 4pt } else { 6pt })
  }),
  picture: it => block(above: 1.3em, below: 1.3em, breakable: false, context {
    let picture = image.with(bytes(it.svg), format: "svg", alt: it.caption)
    let too-tall = measure(picture(width: text-width)).height > tallest-picture
    align(center, if too-tall { picture(height: tallest-picture) } else { picture(width: text-width) })
    block(above: 0.5em, caption(it))
  }),
  equations: it => pad(left: 1em, grid(
    columns: (auto, auto, 1fr), column-gutter: 0.5em, row-gutter: 0.85em, align: (right, center, left),
    ..it.lines.map(line => (
      spans(line.name), if line.name != () [=], [#spans(line.value)#h(1.5em)#text(fill: grey, spans(line.condition))],
    )).flatten(),
  )),
  verbatim: it => {
    set par(leading: 0.45em)
    show regex("\S{90,}"): word => word.text.clusters().map(box).join()
    text(size: 9pt, raw(it.text, block: true))
  },
  signatures: it => block(above: 1.5em, breakable: false, table(
    columns: (auto, 3fr, 2fr, 4fr), rows: (auto, 13mm), stroke: 0.5pt + grey, align: horizon,
    [], ..it.fields.map(strong), ..it.roles.map(role => (strong(role), [], [], [])).flatten(),
  )),
)

#let set-all(blocks) = for it in blocks { setters.at(it.kind)(it) }

#set document(title: report.title)
#set text(font: ("Libertinus Serif", sans), size: 10.5pt, fill: ink, lang: "en")
#set par(leading: 0.55em, spacing: 0.95em)
#set list(spacing: 0.8em)
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 20mm, bottom: 22mm),
  footer: context text(size: 8pt, fill: grey)[
    #report.footer, overall verdict: #report.verdict #h(1fr) Page #counter(page).display("1 of 1", both: true)
  ],
)
#show heading: it => block(
  above: (1.9em, 1.7em, 1.3em).at(it.level - 1), below: 0.9em, sticky: true,
  text(size: (14pt, 12pt, 10.5pt).at(it.level - 1), it.body),
)
#show outline.entry.where(level: 1): set block(above: 0.75em)

#text(fill: grey, report.subtitle)
#block(above: 0.9em, below: 1em, text(size: 19pt, weight: "bold", words(report.title)))
#line(length: 100%, stroke: 0.8pt + ink)
#text(size: 12pt, set-all(report.summary.slice(0, 1)))
#text(size: 9.5pt, set-all(report.summary.slice(1)))
#pagebreak()
#{
  // Appendices give no subsections, which keeps the contents to a page.
  let listed = report.body.filter(it => it.kind == "heading" and it.level < if it.number.starts-with("A") { 2 } else { 3 })
  set text(size: 9.5pt)
  outline(target: selector.or(..listed.map(it => label(it.anchor))), indent: 1.2em)
}
#set-all(report.body)
