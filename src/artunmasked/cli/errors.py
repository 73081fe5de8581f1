"""How a command ends when not all went well."""

from artunmasked_client import ArtUnmaskedError

SOME_FAILED = 1
COULD_NOT_RUN = 2

_EXTRAS = {
    "cpu": "c2pa cv2 faiss filelock matplotlib onnxruntime openvino PIL pillow_heif platformdirs pyvips scipy "
    "sqlalchemy threadpoolctl jinja2 rfc3161_client skimage sklearn psutil",
    "export": "huggingface_hub onnx onnxscript safetensors torch",
    "captions": "transformers",
    "tensorrt": "tensorrt",
    "server": "cryptography fastapi pythonjsonlogger pytriton starlette uvicorn",
    "postgresql": "psycopg",
    "backfill": "boto3 botocore pyarrow ray",
}


class UsageError(ArtUnmaskedError):
    """A command's arguments, or the files that they name, cannot be used."""

    code = "usage"


def explain(error: Exception) -> str | None:
    """Return the message for an error that the user can put right, or None for a bug."""
    if isinstance(error, ArtUnmaskedError):
        return str(error)
    if isinstance(error, ModuleNotFoundError):
        module = (error.name or "").partition(".")[0]
        for extra, modules in _EXTRAS.items():
            if module in modules.split():
                return f"this needs the `{extra}` extra ({module} is missing): pip install 'artunmasked[{extra}]'"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return None
