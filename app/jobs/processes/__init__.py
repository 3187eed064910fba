"""The processes that run jobs: a fork server per group of libraries, and a child per job."""
