"""Where will the groundwater level be?"""
