from support.compliance import application, debian, nvidia_wheel, own_folder, packed  # noqa: F401
