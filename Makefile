# Each target first installs the system packages that it needs, or names them.

.PHONY: demo install test soak stored-farm lint bench setup

demo: setup
	cargo run --locked -- demo

install: setup
	cargo install --locked --path jobs

test:
	@scripts/setup gdal-bin postgresql-client
	scripts/test

soak: setup
	SOILFLOW_SOAK=1 SOILFLOW_TEST_NISSHI="$$(scripts/server nisshi)" \
		cargo test --locked --workspace --test faults -- --include-ignored --nocapture --skip machines:: $(ONLY)

# For a new storage format: make stored-farm AS=format-2
stored-farm: setup
	SOILFLOW_STORE_AS=$(or $(AS),$(error Name its folder with AS=format-N)) \
		cargo test --locked --workspace --test faults -- so_does_one_that_is_stored_now

lint: setup
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	scripts/python -m ruff check
	scripts/python -m ruff format --check
	git ls-files -z '*.py' | xargs -0 -n1 scripts/python -m mypy

bench: setup
	cargo build --release --locked --workspace --bin soilflow \
		--example radio_speed --example patches --example map_model_json
	scripts/python integration-tests/benches/run.py $(ONLY)

setup:
	@scripts/setup
