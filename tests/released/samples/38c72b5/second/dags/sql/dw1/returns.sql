SELECT 'none' AS reason
