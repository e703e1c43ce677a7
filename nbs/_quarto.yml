project:
  type: website

format:
  html:
    theme: cosmo
    toc: true
    keep-md: true

website:
  title: tfga_nb
  navbar:
    search: true
  sidebar:
    style: floating
    collapse-level: 1

metadata-files: [sidebar.yml]
