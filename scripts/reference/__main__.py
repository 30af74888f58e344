from scripts.reference import PAGE, text

PAGE.write_text(text())
