# yaml-language-server: $schema=../schemas/recipe.json
description: ComfyUI, its front end and its requirements
version: "{{ 'local' if replaced else options.ref[:12] | replace('/', '-') }}"
supplier: Comfy Org
license: GPL-3.0-only
homepage: https://github.com/Comfy-Org/ComfyUI
options:
  ref:
    default: 36e49f5d1858dcd1c6a9844c74069909f70b1b19
    description: The commit, tag or branch; this one calls itself 0.27.0
  repository: {default: "https://github.com/Comfy-Org/ComfyUI", description: Where `ref` is}
needs: [torch]
sources:
  - {git: "{{ options.repository }}", ref: "{{ options.ref }}", to: share/comfyui}
  - {path: comfyui/comfyui, to: bin}
  # What the requirements.txt of that commit asks for. For another, add `python.overrides`.
  - pypi: aiohttp>=3.11.8
  - pypi: alembic
  - pypi: av>=16
  - pypi: blake3
  - pypi: comfy-aimdo==0.4.10
  - pypi: comfy-angle
  - pypi: comfy-kitchen==0.2.16
  - pypi: comfyui-embedded-docs==0.5.6
  - pypi: comfyui-frontend-package==1.45.20
  - pypi: comfyui-workflow-templates==0.11.1
  - pypi: einops
  - pypi: kornia>=0.7.1
  - pypi: psutil
  - pypi: pydantic-settings~=2.0
  - pypi: pyopengl>=3.1.8
  - pypi: requests
  - pypi: scipy
  - pypi: sentencepiece
  - pypi: simpleeval>=1
  - pypi: spandrel
  - pypi: sqlalchemy>=2
  - pypi: torchsde
  - pypi: transformers>=4.50.3
state: [comfyui]
checks:
  - name: runs-a-workflow
    run: [python3, workflow.py, cpu]
    files: [comfyui/workflow.py]
    timeout: 1800
  - name: runs-a-workflow-on-gpu
    run: [python3, workflow.py, cuda]
    files: [comfyui/workflow.py]
    gpu: true
    timeout: 600
example:
  docker_flags: [-p, "127.0.0.1:8188:8188", -v, "/path/to/models:{{ prefix }}/share/comfyui/models"]
  command: [comfyui, --listen, 0.0.0.0]
