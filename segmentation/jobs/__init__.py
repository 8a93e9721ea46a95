"""The steps that join files to computation: scanning, writing, inspecting, comparing, exporting."""
