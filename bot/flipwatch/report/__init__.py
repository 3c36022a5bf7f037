"""Results as people read them: terminal, Markdown, HTML, JUnit and README tables."""
