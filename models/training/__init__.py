"""The one training driver, and the splitters and executors that it is given."""
