from support.compliance import application, debian, dossier, nvidia_wheel, own_folder, packed  # noqa: F401
