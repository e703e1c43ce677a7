project:
  type: website

format:
  html:
    theme: cosmo
    toc: true
    html-math-method: mathml
    code-overflow: wrap
    grid:
      body-width: 1080px

website:
  title: tfga_nb
  navbar:
    search: true
  sidebar:
    style: floating
    collapse-level: 1

metadata-files: [sidebar.yml]
