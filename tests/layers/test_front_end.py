"""A React app, bundled by a `run` step with Debian's Node.js on the Arm base, and served."""

import subprocess

import pytest

from cubake.layers import BuiltImage
from cubake.store import Store

NAME = "test-front-end"
IMAGE = r"""
    board: thor
    apt: [nodejs, esbuild, node-react, node-react-dom]
    copy: [{from: web, to: /web, owner: app}]
    run:
      - {name: bundle, command: [node, build.js], user: app, env: {NODE_PATH: /usr/share/nodejs}}
    container:
      user: app
      workdir: /web
      command: [python3, -m, http.server, --directory, dist]
    checks:
      - {name: served, run: [python3, visit.py], expect: "<button>Clicks: 0</button> React"}
    """
FILES = {
    "app.jsx": """
        import React from "react";
        export default function App() {
          const [count, setCount] = React.useState(0);
          return <button onClick={() => setCount(count + 1)}>{`Clicks: ${count}`}</button>;
        }
        """,
    "main.jsx": """
        import React from "react";
        import { hydrateRoot } from "react-dom/client";
        import App from "./app.jsx";
        hydrateRoot(document.getElementById("root"), <App />);
        """,
    "build.js": """
        const { buildSync } = require("esbuild");
        const common = { bundle: true, nodePaths: [process.env.NODE_PATH] };
        buildSync({ ...common, entryPoints: ["main.jsx"], minify: true, outfile: "dist/main.js" });
        const forNode = { platform: "node", external: ["react"], outfile: "/tmp/app.js" };
        buildSync({ ...common, ...forNode, entryPoints: ["app.jsx"] });
        const app = require("react").createElement(require("/tmp/app.js").default);
        const html = require("react-dom/server").renderToString(app);
        const page = `<div id="root">${html}</div><script src="main.js"></script>`;
        require("fs").writeFileSync("dist/index.html", page);
        """,
    "visit.py": """
        import re, subprocess, time, urllib.request

        subprocess.Popen(["python3", "-m", "http.server", "--directory", "dist"], stderr=-3)
        for _ in range(100):
            try:
                page = urllib.request.urlopen("http://127.0.0.1:8000/").read().decode()
                break
            except OSError:
                time.sleep(1)
        script = urllib.request.urlopen("http://127.0.0.1:8000/main.js").read().decode()
        print(re.search("<button.*</button>", page)[0], "React" * ("Minified React" in script))
        """,
}


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.timeout(1800)
def test_it_is_served_and_a_second_run_gives_the_same_layer(
    cubake, project, shared_cache, monkeypatch, request
):
    def built():
        result = cubake("build", NAME)
        assert result.code == 0, result.out + result.err
        assert f"{NAME}-run-bundle: run: done" in result.err
        return BuiltImage.load(store, NAME)

    def remove():
        subprocess.run(["docker", "rmi", f"cubake/{NAME}"], check=False, timeout=120)

    monkeypatch.setenv("CUBAKE_CACHE", str(shared_cache))
    store = Store.default()
    request.addfinalizer(remove)
    project.write(f"images/{NAME}/image.yaml", IMAGE)
    for name, text in FILES.items():
        project.write(f"web/{name}", text)
    first = built()
    checked = cubake("check", NAME)
    assert checked.code == 0, checked.out + checked.err

    # A step does not run in BuildKit, so these are the only two places that hold its result.
    [layer] = [layer for layer in first.layers if layer.recipe.endswith("bundle")]
    store.blob(layer.sha256).unlink()
    remove()
    assert built().digest == first.digest
