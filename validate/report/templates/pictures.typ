// Each picture on a page of its own size, for a format that needs pixels.
#set page(width: auto, height: auto, margin: 0pt)
#for svg in json(bytes(sys.inputs.pictures)) {
  pagebreak(weak: true)
  image(bytes(svg), format: "svg")
}
