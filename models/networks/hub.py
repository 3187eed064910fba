"""The files of a pretrained network, from a folder or from the Hugging Face Hub."""

from pathlib import Path

from models.errors import InputError, quote


def fetch(name: str, file: str) -> Path:
    """`name` is a folder where it is an absolute path."""
    if Path(name).is_absolute():
        if not (path := Path(name, file)).is_file():
            raise InputError("base_unavailable", f"The folder {quote(name)} has no {file}.")
        return path
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file, local_files_only=not _is_reachable(name, file)))
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        raise InputError(
            "base_unavailable",
            f"The hub did not give {file} of {quote(name)} ({type(error).__name__}). Check the "
            "name and the worker's network, or use a folder.",
        ) from None


def _is_reachable(name: str, file: str) -> bool:
    """A download would try a hub that is out of reach for 20 seconds, which a budget lacks."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    try:
        get_hf_file_metadata(hf_hub_url(name, file))
    except Exception as error:
        return isinstance(error, HfHubHTTPError)
    return True
