"""Section 4.3: reason-elements, their narration and display, and checks of whether they hold."""
