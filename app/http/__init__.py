"""What all routes share: authentication, bodies, errors, logging and the predict path."""
