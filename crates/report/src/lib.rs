//! Turns blastradius records into terminal, HTML, Markdown and JUnit reports.
