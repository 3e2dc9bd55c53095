@echo off
rem Installs or upgrades STN Viewer for you alone: install.cmd [--prefix DIR]
if not exist "%~dp0python\python.exe" (
    echo error: extract the whole zip first, then run install.cmd from there.
    pause
    exit /b 1
)
"%~dp0python\python.exe" -B -m stn_setup install %*
set status=%errorlevel%
rem A double click gives no arguments, and its window would close unread.
if "%~1"=="" pause
exit /b %status%
