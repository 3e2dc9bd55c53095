from stn_viewer.app import main

main()
